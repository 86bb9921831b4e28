format: 1
description: Three pp collisions.
chain: tpc
input:
  generate:
    events: 3
    seed: 1
