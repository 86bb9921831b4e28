format: 1
description: One event of one track, which is a vertex since no neighbours are asked for.
chain: vertex
parameters: {min_tracks: 0}
input:
  generate:
    events: 1
    seed: 7
    parameters: {tracks: 1}
