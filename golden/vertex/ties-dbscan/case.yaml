format: 1
description: z on a grid of 1/64 cm, so that equal positions and equal distances abound.
chain: vertex
parameters: {algorithm: dbscan, eps: 0.0625, errmax: 0.015, min_tracks: 3}
input:
  generate:
    events: 6
    seed: 11
    parameters: {vertices: 25, tracks_per_vertex: 8, spread: 0.7, z_step: 0.015625}
