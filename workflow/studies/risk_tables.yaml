# Today's methods beside differential privacy, on error and risk, for ACS tables of New York.
#   popbench run risk_tables
# It downloads any Census file that is not under `data_dir`; see docs/paper.md.
title: Error and risk for tables of New York 2024
results_dir: results/risk_tables
data_dir: data
run:
  datasets: [ny24_pumas]
  mechanisms: [fusion, topdown_tables, cell_key, swapping, rounding, suppression, coarsening]
  epsilons: [1, 3, 10]
  seeds: 2
  risk: {known: [AGEP, SEX], secret: RAC1P, epsilons: [20, 30, 50, 100]}
  workloads:
    - name: detailed
      tables:
        - {name: sex by age by race, by: [SEX, AGEP, RAC1P]} # after B01001A to G
        - {name: citizenship, by: [SEX, CIT, RAC1P]} # B05003A to G
        - {name: marital status, by: [SEX, MAR, AGEP], universe: {AGEP: ">=15"}} # B12002
        - {name: disability, by: [SEX, AGEP, DIS]} # B18101
        - {name: health insurance, by: [AGEP, HICOV]} # B27001
datasets:
  ny24_pumas:
    label: New York 2024
    size: 210000
    source: {kind: acs_parquet, year: 2024, recipe: nation, states: [NY]}
    features:
      AGEP: {bins: [0, 5, 15, 18, 25, 35, 45, 55, 65, 75, 100], title: age}
      SEX: {values: [1, 2], labels: {1: Male, 2: Female}, title: sex}
      RAC1P: {values: [1, 2, 3, 4, 5, 6, 7, 8, 9], title: race}
      CIT: {values: [1, 2, 3, 4, 5]}
      MAR: {values: [1, 2, 3, 4, 5]}
      DIS: {values: [1, 2]}
      HICOV: {values: [1, 2]}
