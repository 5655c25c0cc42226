# The paper's Figures 2 and 3: estimates at epsilon 0.3 against the ground truth, here a much tighter run.
# The paper does not name its ten formulas, so these are generated.
formulas:
  - random-cnf: {variables: [10, 12, 14, 16, 18], ratio: [1, 2]}
samplers: [cmsgen, sts]
settings:
  - {epsilon: 0.3, seed: 1}
  - {method: output, epsilon: 0.02, seed: 2}
  - {method: subcond, epsilon: 0.05, seed: 2}
delta-shares: 1  # each interval at 95%, with no ranking
