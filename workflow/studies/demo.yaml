# The whole pipeline in a few minutes, on simulated people: `popbench demo`.
# The grid and the models are smaller than the paper's, so its figures show the method and
# say nothing of any real place.
title: Demo on simulated data
results_dir: results/demo
run:
  datasets: [sim_state, sim_country] # about 30,000 people each; the paper has 200,000
  mechanisms: [topdown, topdown_zcdp, mst, hpd_fixed, hpd_gen, fusion]
  epsilons: [0.125, 1, 3] # the paper has six
  seeds: 2 # the paper has 20
  workloads: # the paper has 137, 1,295 and 3,196 queries
    - {k: 1, queries: 40, mechanisms: [topdown, mst, zeros]}
    - {k: 2, queries: 200, mechanisms: [topdown, mst, zeros]}
    - {k: 3, queries: 20, mechanisms: [topdown_zcdp, mst, zeros]}
    - {k: 3, queries: 400}
mechanisms: # in full: 1,000 components, 100 rounds, 512 wide at a learning rate of 0.0001
  hpd_fixed: {components: 100, rounds: 40}
  hpd_gen: {components: 100, rounds: 40, width: 64, inputs: 64, learning_rate: 0.002}
  fusion: {components: 48, fits: 2, steps: 200, probes: 10000}
heatmaps:
  demo: {label: A simulated city, simulated: {periods: 3}, publish: 0.5}
