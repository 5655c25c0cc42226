# samplercheck batch examples/batch-ising.yaml --out runs/ising
# Two chains against the model's exact distribution, and the divergences between two models.
formulas: [ising/grid4.json]
samplers: ["glauber:sweeps=1", "glauber:sweeps=50"]
method: output
seed: 1
pairs:
  - {nu: ising/grid4_colder.json, mu: ising/grid4.json, divergences: [tv, kl]}
