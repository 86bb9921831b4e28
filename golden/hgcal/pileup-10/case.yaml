format: 1
description: Showers among the soft particles of ten collisions.
chain: hgcal
input:
  generate:
    events: 1
    seed: 3
    parameters: {pileup: 10, energy_max: 30}
