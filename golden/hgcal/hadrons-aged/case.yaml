format: 1
description: Hadronic showers in an aged detector.
chain: hgcal
parameters: {conditions: aged}
input:
  generate:
    events: 2
    seed: 2
    parameters: {conditions: aged, hadrons: 1, energy_max: 40}
group_size: 32
