# A slice of the reference run in results/reference: one ε, one seed and the three-way queries.
#   make reference-slice
title: A slice of the paper's study on ACS 2024
results_dir: results/reference_slice
data_dir: data
run:
  datasets: [ny24, us24]
  epsilons: [1]
  seeds: 1
  workloads: [{k: 3, queries: 3196}]
