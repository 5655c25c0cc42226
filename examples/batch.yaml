# samplercheck batch examples/batch.yaml --out runs/example
formulas:
  - features.cnf
  - random-cnf: {variables: [10, 12], ratio: 2}
samplers:
  - cmsgen
  - {name: sts, k: 10}
method: output
epsilon: 0.1
seed: 1
overrides:
  - {formula: features.cnf, sampler: cmsgen, method: both}
