# The paper's Table 1. Get the formulas first: python scripts/download_table1.py
formulas:
  - ../benchmarks/formulas/s1196a_3_2.cnf
  - ../benchmarks/formulas/53.sk_4_32.cnf
  - ../benchmarks/formulas/s1238a_3_2.cnf
  - ../benchmarks/formulas/27.sk_3_32.cnf
  - ../benchmarks/formulas/s1196a_7_4.cnf
  - ../benchmarks/formulas/s420_15_7.cnf
  - ../benchmarks/formulas/111.sk_2_36.cnf
samplers:
  - {name: sts, epsilon: 0.2}
  - {name: cmsgen, epsilon: 0.1}
max-samples: 1e8
seed: 1
delta-shares: 1  # each interval at 95%, with no ranking
