# The study of Maddi et al. 2024 (arXiv:2401.18024): `snakemake --cores 16`.
# Every value here is the default, so your own config needs only the keys that differ.
# Paths are relative to the working directory. docs/config.md describes every key.

results_dir: results
cache_dir: resources/acs # the Census's files, laid out as folktables does: 2019/1-Year/psam_p36.csv
data_dir: data # holds acs2024/ for the datasets ny24, us24 and all24

run:
  datasets: [ny19, us21] # built in too: ny24, us24, all24, sim_state, sim_country
  # Also: topdown_strict, topdown_zcdp, aim, fusion, or a name from `mechanisms` below.
  mechanisms: [topdown, mst, hpd_fixed, hpd_gen]
  baselines: [zeros] # also: independent, sample
  epsilons: [0.125, 0.25, 0.5, 1, 2, 3]
  seeds: 20 # runs of each release
  seed: 0 # the study's seed
  workloads:
    - {k: 1, queries: 137} # add `draw: feature_sets` to draw the features first
    - {k: 2, queries: 1295}
    - {k: 3, queries: 3196}
  # subgrids: {hpd_gen: {seeds: 3, epsilons: [0.125, 1, 3]}} # fewer runs of a slow mechanism

# Options. A new name with a `kind` is a variant with its own rows.
# mechanisms:
#   topdown: {solver: gurobi}
#   mst: {engine: private-pgm}
#   topdown_osqp: {kind: topdown, solver: osqp}

# Your own data; `popbench init` drafts this block.
# datasets:
#   mine:
#     size: 200000 # a public n for δ = 1/n²; or give `delta`
#     unit: person # or household
#     source: {kind: table, path: people.csv} # CSV or Parquet
#     hierarchy: # coarse to fine; the root is implied
#       - {column: state, values: [n, s]}
#       - {column: county, values: {n: [a, b], s: [a, c]}} # by parent, or `file: regions.csv`
#     household: {column: hh, max_size: 10}
#     features:
#       sex: {values: [1, 2]}
#       age: {bins: [0, 18, 65, 200]} # [0,18), [18,65), [65,200)
#       job: {values: [x, y], missing: true} # blank is a value of its own
#   ohio:
#     source: {kind: acs, states: [OH], year: 2023}
