# Today's methods beside differential privacy, on error and risk, for Rhode Island's blocks.
#   popbench run risk_blocks --config data_dir=FOLDER
# FOLDER holds blocks/ri_2010.csv; see docs/paper.md.
title: Error and risk for the census blocks of Rhode Island, 2010
results_dir: results/risk_blocks
data_dir: data
run:
  datasets: [ri10]
  mechanisms: [fusion, topdown_tables, cell_key, swapping, rounding, suppression, coarsening]
  epsilons: [1, 3, 10]
  seeds: 2
  risk: {known: [age], secret: race, epsilons: [20, 30, 50, 100]}
  workloads:
    - name: redistricting
      tables: [race, age, race by age]
