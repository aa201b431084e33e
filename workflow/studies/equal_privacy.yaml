# Who wins when every mechanism pays for the whole workload, beside the paper's accounting.
#   popbench run equal_privacy
# It downloads any Census file that is not under `data_dir`; see docs/paper.md.
title: Equal privacy on ACS 2024
results_dir: results/equal_privacy
data_dir: data
run:
  datasets: [ny24, us24]
  mechanisms:
    - topdown
    - topdown_strict
    - topdown_strict_root
    - topdown_zcdp
    - topdown_zcdp_root
    - mst
    - aim
    - hpd_fixed
    - hpd_gen
    - fusion
  baselines: [zeros, independent, sample, sample_50]
  seeds: 5
  subgrids:
    aim: {seeds: 2}
    hpd_fixed: &slow {seeds: 2, epsilons: [0.125, 1, 3]}
    hpd_gen: *slow
  compare: [topdown_zcdp, mst]
  workloads:
    - {k: 3, queries: 3196, draw: feature_sets}
    - {k: 2, queries: 1295, draw: feature_sets}
    - {k: 3, queries: 3196}
    - {k: 2, queries: 1295}
    # Other sizes, to find where noisy tables lose to synthetic data.
    - {k: 3, queries: 10, draw: feature_sets, mechanisms: &quick [topdown_strict, topdown_zcdp, mst, zeros]}
    - {k: 3, queries: 30, draw: feature_sets, mechanisms: *quick}
    - {k: 3, queries: 100, draw: feature_sets, mechanisms: *quick}
    - {k: 3, queries: 300, draw: feature_sets, mechanisms: *quick}
    - {k: 3, queries: 1000, draw: feature_sets, mechanisms: *quick}
    - {k: 3, queries: 10000, draw: feature_sets, mechanisms: *quick}
    - {k: 3, queries: 10, mechanisms: *quick}
    - {k: 3, queries: 30, mechanisms: *quick}
    - {k: 3, queries: 100, mechanisms: *quick}
    - {k: 3, queries: 300, mechanisms: *quick}
    - {k: 3, queries: 1000, mechanisms: *quick}
    - {k: 3, queries: 10000, mechanisms: *quick}
datasets: # every mechanism knows the cells that the Census's dictionary rules out
  ny24: {source: {rules: true}}
  us24: {source: {rules: true}}
mechanisms:
  # On other states an even split was about the best from ε = 1 up, and this one below that.
  topdown_strict_root: {kind: topdown_strict, level_split: [0.7, 0.3], label: "TopDown (pure ε, 70% to the root)"}
  topdown_zcdp_root: {kind: topdown_zcdp, level_split: [0.7, 0.3], label: "TopDown (zCDP, 70% to the root)"}
  # Measuring a whole table costs what one of its cells does, and the paper measures one cell.
  hpd_fixed: {measure: table}
  hpd_gen: {measure: table, learning_rate: 0.001} # at this rate it fits down to the noise
  sample_50: {kind: sample, percent: 50, label: 50% sample}
