format: 1
description: Flat tracks from an off-centre vertex, which cross the central electrode.
chain: tpc
input:
  generate:
    events: 1
    seed: 4
    parameters: {primaries: 28, eta_max: 0.07, vertex_z: 6, vertex_sigma: 0.5, turns: 1, companions: 0.15}
