format: 1
description: DBSCAN at pile-up 100.
chain: vertex
parameters: {algorithm: dbscan, errmax: 0.02}
input:
  generate:
    events: 4
    seed: 1
    parameters: {vertices: 100}
