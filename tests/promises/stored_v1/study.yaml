# Written by popbench's format version 1, on simulated data. Never regenerate these files.
results_dir: .
run:
  datasets: [tiny]
  mechanisms: [topdown_zcdp, mst]
  baselines: []
  epsilons: [1]
  seeds: 1
  workloads: [{k: 2, queries: 5}]
datasets:
  tiny:
    source: {kind: simulated, recipe: coverage, states: [VT, NH], people_per_state: 300}
    features:
      SEX: {values: [1, 2]}
      AGEP: {bins: [0, 18, 40, .inf]}
