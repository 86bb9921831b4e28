format: 1
description: A weak field that points the other way.
chain: tpc
parameters: {bz: -2}
input:
  generate:
    events: 1
    seed: 7
    parameters: {bz: -2, primaries: 8, pt_min: 0.03, pt_max: 0.15, eta_max: 0.3}
