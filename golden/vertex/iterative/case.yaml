format: 1
description: Connected components at pile-up 100.
chain: vertex
parameters: {algorithm: iterative, errmax: 0.02}
input:
  generate:
    events: 4
    seed: 2
    parameters: {vertices: 100}
