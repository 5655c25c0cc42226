# Ranks four samplers on two feature models. Get the formulas first: python -m scripts.download_feature_models
formulas:
  - ../benchmarks/formulas/BusyBox.cnf
  - ../benchmarks/formulas/axTLS.cnf
samplers:
  - {name: waps, label: WAPS, max-samples: 2e5}
  - {name: sts, label: STS}
  - {name: cmsgen, label: CMSGen}
  - {name: pysat, label: PySAT}
method: marginal
epsilon: 0.005
max-samples: 6e4
compile-timeout: 300
seed: 1
overrides:
  # The 50 rows of a round of STS are worth about one independent row here, so a call keeps only 4 of them.
  - {formula: BusyBox.cnf, sampler: sts, batch: 4, max-samples: 1e6}
  - {formula: BusyBox.cnf, sampler: cmsgen, max-samples: 1.2e5}
