# The README's comparison at equal privacy, for one dataset and one ε. It takes a few minutes.
#   popbench run headline
# It downloads any Census file that is not under `data_dir`; see docs/paper.md.
title: Equal privacy on ACS 2024, at ε = 1
results_dir: results/headline
data_dir: data
run:
  datasets: [ny24]
  mechanisms: [topdown, topdown_strict, topdown_zcdp, mst, aim, hpd_fixed, fusion]
  epsilons: [1]
  seeds: 2
  subgrids:
    aim: {seeds: 1}
    hpd_fixed: {seeds: 1}
  compare: [topdown_zcdp, mst]
  workloads: [{k: 3, queries: 3196, draw: feature_sets}]
mechanisms:
  hpd_fixed: {measure: table}
