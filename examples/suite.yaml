# samplercheck gate --suite examples/suite.yaml
formulas:
  - features.cnf
  - random-cnf: {variables: 10, ratio: 2, instances: 2}
test: sts
max-tv: 0.2
delta: 1e-2
