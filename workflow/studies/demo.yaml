# The whole pipeline in a minute or two, on simulated people: `popbench demo`.
# The grid and the models are smaller than the paper's, so its figures show the method and
# say nothing of any real place.
title: Demo on simulated data
results_dir: results/demo
run:
  # An office's tables, then the paper's two kinds of data at a seventh of their size or less.
  datasets: [sim_office, sim_state, sim_country]
  mechanisms: [fusion, topdown_tables, topdown, topdown_zcdp, mst, hpd_fixed, hpd_gen]
  epsilons: [0.125, 1, 3] # the paper has six
  seeds: 2 # the paper has 20
  margins: true
  workloads:
    - name: office
      datasets: [sim_office]
      mechanisms: [fusion, topdown_tables, topdown_zcdp, mst, zeros]
      tables:
        - {name: age by sex, by: [AGEP, SEX], priority: 2}
        - {name: marital status, by: [MAR, SEX], universe: {AGEP: ">=15"}}
        - name: employment
          by: [ESR, SEX]
          universe: {AGEP: ">=16"}
          groups: {ESR: {Employed: 1|2|4|5, Unemployed: "3", Not in the labour force: 6|(blank)}}
        - name: health insurance
          by: [AGEP, HICOV]
          groups: {AGEP: &three_ages {Under 18: "<18", 18 to 64: "[18, 25)|[25, 45)|[45, 65)", 65 and over: ">=65"}}
        - {name: disability, by: [AGEP, DIS, SEX], groups: {AGEP: *three_ages}, down_to: STATE}
    # The paper has 137, 1,295 and 3,196 queries.
    - {k: 1, queries: 40, datasets: &paper [sim_state, sim_country], mechanisms: [topdown, mst, zeros]}
    - {k: 2, queries: 200, datasets: *paper, mechanisms: [topdown, mst, zeros]}
    - {k: 3, queries: 400, datasets: *paper, mechanisms: [topdown, mst, hpd_fixed, hpd_gen, zeros]}
mechanisms: # in full: 1,000 components, 100 rounds, 512 wide at a learning rate of 0.0001
  hpd_fixed: {components: 100, rounds: 40}
  hpd_gen: {components: 100, rounds: 40, width: 64, inputs: 64, learning_rate: 0.002}
  fusion: {components: 48, fits: 2, steps: 200, probes: 10000}
datasets:
  sim_country: # ten states in place of 51
    source: {states: [AL, AZ, CO, GA, IA, MA, MI, OR, TX, WY], people_per_state: 6000}
  sim_office:
    label: An office's three states
    size: 30000
    source: {kind: simulated, recipe: nation, states: [ME, NH, VT], people_per_state: 20000, rules: true}
    hierarchy:
      - {column: STATE, values: [23, 33, 50]}
      - {column: PUMA, values: ["00100", "00200", "00300", "00400", "00500", "00600", "00700", "00800"]}
    features:
      AGEP:
        bins: [0, 15, 16, 18, 25, 45, 65, 100]
        labels:
          "[0, 15)": Under 15
          "[15, 16)": "15"
          "[16, 18)": 16 to 17
          "[18, 25)": 18 to 24
          "[25, 45)": 25 to 44
          "[45, 65)": 45 to 64
          "[65, 100)": 65 and over
      SEX: {values: [1, 2], labels: {1: Male, 2: Female}}
      MAR:
        values: [1, 2, 3, 4, 5]
        labels: {1: Married, 2: Widowed, 3: Divorced, 4: Separated, 5: Never married}
      ESR: {values: [1, 2, 3, 4, 5, 6], missing: true}
      HICOV: {values: [1, 2], labels: {1: Insured, 2: Not insured}}
      DIS: {values: [1, 2], labels: {1: With a disability, 2: Without a disability}}
heatmaps:
  demo: {label: A simulated city, simulated: {periods: 3}, draws: 20, sweeps: false, publish: 0.5}
