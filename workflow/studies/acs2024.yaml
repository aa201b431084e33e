# The paper's grid on real ACS 2024 records, which stand in for its 2019 and 2021 files.
#   popbench run acs2024
# It downloads any Census file that is not under `data_dir`; see docs/paper.md.
title: The paper's study on ACS 2024
results_dir: results/acs2024
data_dir: data
run:
  datasets: [ny24, us24]
