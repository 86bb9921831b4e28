format: 1
description: No events, so no launch has a group.
chain: vertex
input:
  generate:
    events: 0
    seed: 4
