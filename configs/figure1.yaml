# The paper's Figure 1. It gives no clause count; 3.5 clauses for each variable is our choice.
formulas:
  - random-cnf: {variables: [30, 35, 40, 45, 50, 55, 60, 65, 70], ratio: 3.5}
samplers: [sts, cmsgen]
epsilon: 0.2
max-samples: 1e8
seed: 1
delta-shares: 1  # each interval at 95%, with no ranking
