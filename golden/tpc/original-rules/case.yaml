format: 1
description: The original's cuts, caps and fit, on tracks that cross sectors and the electrode.
chain: tpc
parameters: {rules: original}
input:
  generate:
    events: 1
    seed: 29
    parameters: {primaries: 28, pt_min: 0.075, pt_max: 0.4, eta_max: 0.1, vertex_z: 6, vertex_sigma: 0.5, turns: 1, companions: 0.15}
