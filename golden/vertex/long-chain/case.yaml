format: 1
description: A dense band that DBSCAN links into one chain of parents, hundreds long.
chain: vertex
parameters: {algorithm: dbscan, eps: 0.01, errmax: 2, min_tracks: 1}
input:
  generate:
    events: 1
    seed: 13
    parameters: {vertices: 30, spread: 0, tracks: 4000, ez_min: 1.5, ez_max: 1.5}
