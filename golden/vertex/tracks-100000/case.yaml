format: 1
description: One event of 100,000 tracks, six times the capacity of the original.
chain: vertex
input:
  generate:
    events: 1
    seed: 14
    parameters: {vertices: 400, spread: 6, tracks: 100000}
large: true
