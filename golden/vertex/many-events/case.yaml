format: 1
description: More events than any group has work-items.
chain: vertex
parameters: {errmax: 0.03}
input:
  generate:
    events: 1100
    seed: 8
    parameters: {vertices: 1, tracks_per_vertex: 2}
