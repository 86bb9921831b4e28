format: 1
description: Flat loopers of many turns, and ones that turn in the gas.
chain: tpc
input:
  generate:
    events: 1
    seed: 30
    parameters: {primaries: 4, pt_min: 0.064, pt_max: 0.184, eta_max: 0.08, turns: 6, secondaries: 0.9}
