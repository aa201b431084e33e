# The redistricting tables for Rhode Island's 25,181 blocks in the 2010 census.
#   popbench run census_blocks
# It downloads the Census's zip, unless `data_dir` holds the blocks; see docs/paper.md.
title: Census blocks of Rhode Island, 2010
results_dir: results/census_blocks
data_dir: data
run:
  datasets: [ri10] # δ is 1e-10
  mechanisms: [fusion, topdown_tables, topdown_census, topdown_zcdp]
  epsilons: [0.125, 1, 10]
  seeds: 2
  workloads:
    - name: redistricting
      tables: [race, age, race by age]
