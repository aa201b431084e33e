# Fifteen tables, modelled on the ACS's detailed tables, for New York by PUMA.
#   popbench run office_tables
# It downloads any Census file that is not under `data_dir`; see docs/paper.md.
title: An office's tables for New York 2024
results_dir: results/office_tables
data_dir: data
run:
  datasets: [ny24_office]
  mechanisms: [fusion, topdown_tables, topdown_zcdp, mst]
  epsilons: [0.125, 1, 3, 10]
  seeds: 3
  margins: true
  workloads:
    - name: office
      tables:
        - {name: sex by age, by: [SEX, AGEP], priority: 2} # after B01001
        - {name: origin by race, by: [HISP, RAC1P], groups: {HISP: {Not Hispanic: "<2", Hispanic: ">=2"}}} # B03002
        - {name: Hispanic origin, by: [HISP]} # B03001
        - name: citizenship # B05003
          by: [SEX, AGEP, CIT]
          groups: {AGEP: {Under 18: "<18", 18 and over: ">=18"}}
        - name: travel to work # B08134
          by: [JWTRNS, JWMNP]
          universe: {JWMNP: not (blank)}
          groups:
            JWTRNS: {Car: "1", Public transport: 2|3|4|5|6, Walked: "10", Other: 7|8|9|11|12|(blank)}
        - {name: marital status, by: [SEX, MAR, AGEP], universe: {AGEP: ">=15"}, down_to: PUMA_GROUP} # B12002
        - {name: births, by: [FER, MAR], universe: {FER: not (blank)}} # B13002
        - name: education # B15002
          by: [SEX, SCHL]
          universe: {AGEP: ">=25"}
          groups:
            SCHL:
              No diploma: "<16"
              High school: 16|17
              Some college: 18|19|20
              Bachelor's: "21"
              Higher degree: ">=22"
              Not stated: (blank)
        - name: English # B16004
          by: [AGEP, ENG]
          universe: {AGEP: ">=5"}
          groups: {AGEP: &three_ages {Under 18: "<18", 18 to 64: ">=18 & <65", 65 and over: ">=65"}}
        - {name: poverty, by: [AGEP, POVPIP], universe: {POVPIP: not (blank)}, groups: {AGEP: *three_ages}} # B17024
        - {name: disability, by: [SEX, AGEP, DIS], groups: {AGEP: *three_ages}} # B18101
        - {name: income, by: [SEX, PINCP], universe: {AGEP: ">=15"}} # B19325
        - {name: employment, by: [SEX, ESR], universe: {AGEP: ">=16"}, priority: 2} # B23001
        - {name: class of worker, by: [SEX, COW], universe: {ESR: 1|2}} # B24080
        - {name: health insurance, by: [AGEP, HICOV]} # B27001
datasets:
  ny24_office:
    label: New York 2024
    size: 210000
    source: {kind: acs_parquet, year: 2024, rules: true}
    features:
      AGEP: {bins: [0, 5, 15, 16, 18, 25, 35, 45, 55, 65, 75, 100]}
      SEX: {values: [1, 2], labels: {1: Male, 2: Female}}
      RAC1P: {values: [1, 2, 3, 4, 5, 6, 7, 8, 9]}
      HISP: {bins: [1, 2, 3, 4, 5, 6, 25]}
      CIT: {values: [1, 2, 3, 4, 5]}
      ENG: {values: [1, 2, 3, 4], missing: true}
      SCHL: {values: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24], missing: true}
      MAR: {values: [1, 2, 3, 4, 5]}
      FER: {values: [1, 2], missing: true}
      ESR: {values: [1, 2, 3, 4, 5, 6], missing: true}
      COW: {values: [1, 2, 3, 4, 5, 6, 7, 8, 9], missing: true}
      JWTRNS: {values: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12], missing: true}
      JWMNP: {bins: [1, 10, 20, 30, 45, 60, 1000], missing: true}
      PINCP: {bins: [-.inf, 1, 10000, 20000, 30000, 50000, 75000, 100000, 200000, .inf], missing: true}
      POVPIP: {bins: [0, 100, 200, 300, 400, 501, 502], missing: true}
      HICOV: {values: [1, 2], labels: {1: Insured, 2: Not insured}}
      DIS: {values: [1, 2], labels: {1: With a disability, 2: Without a disability}}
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
