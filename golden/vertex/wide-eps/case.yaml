format: 1
description: Neighbours up to 5 mm apart, further than the bins of the original reach.
chain: vertex
parameters: {eps: 0.5, errmax: 0.1, min_tracks: 3}
input:
  generate:
    events: 3
    seed: 3
    parameters: {vertices: 20, ez_min: 0.02, ez_max: 0.15}
