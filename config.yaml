## The study of Maddi et al. 2024 (arXiv:2401.18024): `snakemake --cores 16`.
## Every value that is set here is the default, so your own config needs only the keys that differ.
## A line that starts with one # is an example of a further key. docs/reference.md lists them all.
## Paths start from the working directory.

# format_version: 1
# title: Tables for 2025 # heads the report
results_dir: results # see results/README.md
cache_dir: resources/acs # the Census's files, laid out as folktables does: 2019/1-Year/psam_p36.csv
data_dir: data # local real data: docs/paper.md

run:
  ## Also built in: ny24, us24, all24, ri10, sim_state and sim_country. See docs/paper.md.
  datasets: [ny19, us21]
  ## Also: topdown_strict, topdown_zcdp, topdown_tables, aim and fusion. See docs/choosing.md.
  mechanisms: [topdown, mst, hpd_fixed, hpd_gen]
  baselines: [zeros] # also: independent, sample
  epsilons: [0.125, 0.25, 0.5, 1, 2, 3] # a smaller ε protects more: docs/privacy.md
  seeds: 20 # trials of each release
  seed: 0 # the study's seed
  workloads:
    - {k: 1, queries: 137} # 137 random queries, each on one feature
    - {k: 2, queries: 1295}
    - {k: 3, queries: 3196}
    # - {k: 3, queries: 300, draw: feature_sets} # draws the features first, for larger counts
    # - name: office
    #   datasets: [mine] # only with these
    #   mechanisms: [topdown_tables, fusion]
    #   file: queries.csv # single counts: docs/publishing.md
    #   tables: # docs/publishing.md
    #     - age by sex
    #     - name: work
    #       by: [job, age]
    #       universe: {age: ">=16"} # who is counted
    #       groups: {age: {younger: "<65", older: ">=65"}}
    #       down_to: state # not published for finer regions
    #       priority: 2 # its error counts twice
    #       margins: true # with Total rows
    #     - {by: [tenure, size], counts: households}
    #     - {name: typical age, by: [sex], mean: age, median: age}
  ## Attacks on each release, to set beside cell_key, swapping, rounding, suppression and coarsening.
  # risk:
  #   known: [age, sex] # and the finest region
  #   secret: job
  #   hold_out: 0.1 # the control
  #   epsilons: [10, 30, 100] # more, for these trials alone
  #   strengths: {rounding: [3, 5, 10]}
  #   most_counts: 1000000 # past this, a sample of regions is attacked
  ## Good enough means that 9 in 10 counts of 100 or more are within 10%. See docs/choosing.md.
  # target: {within: 0.1, min_count: 100, share: 0.9}
  # margins: true # score the margins of error: docs/publishing.md
  # together: true # also score all workloads as one release: docs/choosing.md
  # subgrids: {hpd_gen: {seeds: 3, epsilons: [1, 3], workloads: [k3_q3196]}} # fewer trials
  # compare: [topdown, mst] # the pair in Figure 4

## Options: docs/methods.md. A new name with a `kind` is a variant with its own rows.
# mechanisms:
#   topdown: {solver: gurobi}
#   mst: {engine: private-pgm}
#   topdown_osqp: {kind: topdown, solver: osqp, label: TopDown by OSQP}

## Your own data, which `popbench init` drafts. See docs/data.md.
# datasets:
#   mine:
#     label: Our survey
#     source: {kind: table, path: people.csv} # or Parquet, Excel, Stata, SPSS, SAS: docs/data.md
#     domains: public # or from_data, if the values and regions came from the rows
#     size: 200000 # a public n, for δ = 1/n²
#     unit: person # who is protected; or household
#     hierarchy: # coarse to fine; the whole population is implied
#       - {column: state, values: [n, s]}
#       - {column: county, values: {n: [a, b], s: [a, c]}} # by parent
#       - {column: tract, file: tracts.csv} # from a public table
#     areas: [{column: district, file: areas.csv}] # geographies that do not nest
#     household: # docs/data.md
#       column: hh # or several that name a household together
#       max_size: 10
#       oversize: trim # or drop, or refuse
#       file: homes.csv # private, with one row for each household
#       features: [tenure] # all members share these
#       head: {relation: 1} # exactly one member meets this
#       group_quarters: {relation: 9} # these people are in no household
#       derived:
#         size: {members: {}, at_most: 7, title: Household size, labels: {1: Alone}}
#         head_age: {of_head: age}
#     features:
#       sex: {values: [1, 2], labels: {1: Male, 2: Female}}
#       age: {bins: [0, 16, 65, 110]} # 0 to under 16, 16 to under 65, 65 to under 110
#       job: {values: [x, y], missing: true} # blank is a value of its own
#       relation: {values: [1, 2, 3, 9]}
#       tenure: {values: [own, rent], title: Housing tenure} # its name in the workbook
#     map_query: {sex: 2} # the count that is scored as a map: docs/maps.md
#     total_budget: {epsilon: 3, file: spent.json} # caps all releases together: docs/privacy.md
#     ## Public facts, and then the survey weight: docs/data.md.
#     impossible:
#       - {age: "<16", job: "not (blank)"}
#     exact_totals: state # populations have no noise down to this level
#     inhabited: housing.csv # a public list of the regions where anyone can live
#     prior: last_year.csv # public records to start from
#     weight: {column: PWGTP, bins: [1, 60, 100, 160, 280, 2200]}
#   cells:
#     delta: 1.0e-10 # in place of `size`
#     features: {sex: {values: [1, 2]}}
#     source:
#       path: cells.csv
#       count: n # each row stands for this many people
#       ## How an unusual file is read: docs/data.md.
#       encoding: cp1250
#       separator: ";"
#       decimal: ","
#       header_line: 3
#       row_names: false
#       multiline: false
#       ignore_leading_zeros: false
#       sheet: Wave 2 # of a workbook
#   ## Census files: docs/paper.md.
#   ohio:
#     source:
#       kind: acs
#       states: [OH]
#       year: 2023
#       recipe: state # or coverage, nation
#       without: [MIL] # features to leave out
#       rules: true # the dictionary's impossible answers
#       rows_per_state: 50000
#       sample: random # or first
#       base_url: https://www2.census.gov/programs-surveys/acs/data/pums
#   local: {source: {kind: acs_parquet, year: 2024, folder: acs2024}}
#   invented: {source: {kind: simulated, people_per_state: 20000, seed: 0}}
#   blocks: {source: {kind: census_blocks, file: blocks/ri2010.pl.zip, cells: 16}}
#   vermont:
#     source:
#       kind: census_blocks
#       state: VT
#       year: 2020
#       base_url: https://www2.census.gov/programs-surveys/decennial
#     areas: [{column: town}]

## Private maps. Their keys are the flags of `popbench heatmap`: docs/maps.md.
# heatmaps:
#   clinics: {table: visits.csv, cell: zip, count: n, epsilons: [0.5, 1], targets: {top_10: 0.9}}
