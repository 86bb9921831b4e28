format: 1
description: A run through three intervals of validity, two events to a lumi.
chain: hgcal
parameters: {conditions: ageing}
input:
  generate:
    events: 8
    seed: 5
    parameters: {conditions: ageing, events_per_lumi: 2, showers: 1, energy_min: 3, energy_max: 6, noise_hits: 30}
