# Drafted by `popbench init`. Paths start from the working directory.
format_version: 1
results_dir: results

run:
  datasets: [people]
  mechanisms: [topdown_tables, topdown_zcdp, mst, fusion]
  # With the slow ones; hpd_fixed and hpd_gen make whole households:
  # mechanisms: [topdown_tables, topdown_zcdp, mst, fusion, aim, hpd_fixed, hpd_gen]
  baselines: [zeros, independent]
  epsilons: [0.5, 1, 3]
  seeds: 3
  workloads:
    - name: tables
      tables:  # a start; list the tables that you mean to publish
        - relation by age
        - tenure by age
        - {by: [tenure, size], counts: households}
        - {by: [head_age, children], counts: households}
        - {by: [tenure, size], name: people by tenure by size}
    # Random cells show how well a release answers questions that nobody planned for.
    # `popbench release --workload tables` spends nothing on them.
    - {k: 3, queries: 27}

datasets:
  people:
    source: {kind: table, path: people.csv}
    # The columns, values, bins and regions below come from public files, not the
    # rows. If you change them by looking at the data, write `domains: from_data`.
    domains: public
    # δ is 1e-9. For δ = 1/n², add `size: n` with a public figure, never the row count.
    # `unit: household` protects all the rows of a household, with more noise.
    unit: person
    household:
      column: [dwelling, number]
      max_size: 10
      oversize: trim  # a larger household keeps its head and its next members
      file: homes.csv  # as private as the person file
      head: {relation: 1}
      # The same for all members:
      features: [tenure]
      derived:  # `at_most: 7` makes 7 stand for 7 or more
        size: {members: {}, at_most: 7}
        children: {members: {age: "<18"}, at_most: 1}
        head_age: {of_head: age}
    hierarchy:  # coarse to fine; `file: regions.csv` can stand in for `values`
      - column: region
        values: [n, s]
    # Bins [0, 18, 65] are 0 to under 18 and 18 to under 65. `missing` admits blanks.
    features:
      relation: {values: [1, 2, 3]}
      age: {bins: [0, 5, 18, 25, 35, 45, 55, 65, 75, 111]}
      tenure: {values: [own, rent]}
