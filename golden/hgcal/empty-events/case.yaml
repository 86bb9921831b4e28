format: 1
description: Events with no hits, or with too few to cluster.
chain: hgcal
input:
  generate:
    events: 12
    seed: 6
    parameters: {showers: 1, energy_min: 0, energy_max: 0.05, noise_hits: 0}
