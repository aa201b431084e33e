# Tables of households and of people, modelled on the Census's, for New York by PUMA.
#   popbench run households --config data_dir=FOLDER
# FOLDER holds the person file and the housing file, acs2024/p_36.parquet and h_36.parquet.
title: Households and people in New York 2024
results_dir: results/households
data_dir: data
run:
  datasets: [ny24_households]
  mechanisms: [fusion, topdown_tables, hpd_fixed, hpd_gen]
  epsilons: [0.5, 1, 4]
  seeds: 3
  margins: true
  workloads:
    - name: office
      tables: # after these tables of the 2020 census and the ACS
        - {name: tenure by size, by: [TEN, size], counts: households} # H12
        - {name: tenure by age of householder, by: [TEN, head_age], counts: households} # H13
        - name: tenure by type by age # H14
          by: [TEN, HHT, head_age]
          counts: households
          groups:
            TEN: &tenures {Owned: 1|2, Rented: 3|4}
            HHT: &types {Married couple: "1", Other family: 2|3, Nonfamily: ">=4"}
            head_age: {Under 35: "<35", 35 to 64: ">=35 & <65", 65 and over: ">=65"}
        - {name: size by type by children, by: [size, HHT, children], counts: households, groups: {HHT: *types}}
        - {name: type by older members, by: [HHT, over_65], counts: households} # P19
        - {name: tenure by race of householder, by: [TEN, head_race], counts: households, groups: {TEN: *tenures}} # H10
        - {name: sex by age, by: [SEX, AGEP]} # P12
        - {name: race, by: [RAC1P]} # P3
        - {name: marital status, by: [SEX, MAR], universe: {AGEP: ">=15"}} # B12001
        - name: group quarters # P18
          by: [TYPEHUGQ, AGEP]
          groups: {AGEP: {Under 18: "<18", 18 to 64: ">=18 & <65", 65 and over: ">=65"}}
        - {name: people by household type, by: [HHT], universe: &in_households {TYPEHUGQ: 1}} # PH2
        - {name: children by family type, by: [HHT], universe: {TYPEHUGQ: 1, AGEP: "<18"}} # PH3
        - {name: people by tenure, by: [TEN], universe: *in_households} # PH7
mechanisms:
  # Selecting among a few tables needs little of the budget.
  hpd_fixed: {measure: table, selection_weight: 0.2}
  hpd_gen: {measure: table, selection_weight: 0.2, learning_rate: 0.001}
datasets:
  ny24_households:
    label: New York 2024
    size: 210000
    unit: household
    source: {kind: acs_parquet, year: 2024}
    household:
      column: SERIALNO
      max_size: 10
      oversize: trim
      file: acs2024/h_36.parquet
      features: [TEN, HHT]
      head: {SPORDER: "<2"}
      group_quarters: {TYPEHUGQ: [2, 3]}
      derived:
        size: {members: {}, at_most: 7, title: Household size}
        children: {members: {AGEP: "<18"}, at_most: 1, title: Members under 18}
        over_65: {members: {AGEP: ">=65"}, at_most: 1, title: Members of 65 and over}
        head_age: {of_head: AGEP, title: Age of householder}
        head_race: {of_head: RAC1P, title: Race of householder}
    features:
      # The householder is listed first, and a spouse or partner usually second.
      SPORDER: {bins: [1, 2, 3, 21], title: Place on the form}
      TYPEHUGQ: {values: [1, 2, 3], title: Living quarters, labels: {1: Household, 2: Institution, 3: Other group quarters}}
      AGEP: {bins: [0, 5, 15, 18, 25, 35, 45, 55, 65, 75, 100], title: Age}
      SEX: {values: [1, 2], title: Sex, labels: {1: Male, 2: Female}}
      RAC1P: {values: [1, 2, 3, 4, 5, 6, 7, 8, 9], title: Race}
      MAR: {values: [1, 2, 3, 4, 5], title: Marital status}
      ESR: {values: [1, 2, 3, 4, 5, 6], missing: true, title: Employment}
      TEN:
        values: [1, 2, 3, 4]
        title: Tenure
        labels: {1: Owned with a loan, 2: Owned outright, 3: Rented, 4: Rent-free}
      HHT:
        values: [1, 2, 3, 4, 5, 6, 7]
        title: Household type
        labels: {1: Married couple, 2: Other family of a man, 3: Other family of a woman, 4: Man alone,
          5: Man with others, 6: Woman alone, 7: Woman with others}
    impossible:
      - {head_age: "<15"}
      - {AGEP: "<15", MAR: not 5}
      - {AGEP: "<15", ESR: not (blank)}
      - {HHT: [4, 6], size: ">=2"}
      - {HHT: [1, 2, 3, 5, 7], size: 1}
    # The 2020 PUMAs. The first three digits name a county or a group of counties.
    hierarchy:
      - column: PUMA_GROUP
        values: ["001", "002", "003", "004", "005", "006", "007", "008", "009", "010", "011", "012",
          "013", "015", "016", "017", "018", "019", "020", "021", "022", "023", "024", "025", "026",
          "027", "028", "029", "030", "031", "032", "033", "041", "042", "043", "044", "045"]
      - column: PUMA
        values:
          "001": ["00100"]
          "002": ["00200"]
          "003": ["00300"]
          "004": ["00401", "00402", "00403"]
          "005": ["00500"]
          "006": ["00600"]
          "007": ["00701", "00702", "00703", "00704"]
          "008": ["00800"]
          "009": ["00901", "00902", "00903", "00904", "00905", "00906"]
          "010": ["01000"]
          "011": ["01101", "01102"]
          "012": ["01201", "01202", "01203", "01204", "01205", "01206", "01207"]
          "013": ["01300"]
          "015": ["01500"]
          "016": ["01600"]
          "017": ["01700"]
          "018": ["01801", "01802"]
          "019": ["01900"]
          "020": ["02001", "02002"]
          "021": ["02100"]
          "022": ["02201", "02204"]
          "023": ["02300"]
          "024": ["02403", "02404"]
          "025": ["02500"]
          "026": ["02600"]
          "027": ["02701", "02702"]
          "028": ["02803", "02804", "02805"]
          "029": ["02901", "02902", "02903"]
          "030": ["03001", "03002", "03003"]
          "031": ["03102", "03103", "03110", "03111", "03112", "03113", "03114"]
          "032": ["03201", "03202", "03203", "03204", "03205", "03206", "03207", "03208", "03209",
            "03210", "03211", "03212"]
          "033": ["03301", "03302", "03303", "03304", "03305", "03306", "03307", "03308", "03309",
            "03310", "03311", "03312", "03313"]
          "041": ["04103", "04104", "04107", "04108", "04109", "04110", "04111", "04112", "04121",
            "04165"]
          "042": ["04204", "04205", "04207", "04208", "04209", "04210", "04211", "04212", "04221",
            "04263"]
          "043": ["04301", "04302", "04303", "04304", "04305", "04306", "04307", "04308", "04309",
            "04310", "04311", "04312", "04313", "04314", "04315", "04316", "04317", "04318"]
          "044": ["04401", "04402", "04403", "04404", "04405", "04406", "04407", "04408", "04409",
            "04410", "04411", "04412", "04413", "04414"]
          "045": ["04501", "04502", "04503"]
