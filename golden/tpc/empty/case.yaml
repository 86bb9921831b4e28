format: 1
description: No events.
chain: tpc
input:
  generate:
    events: 0
    seed: 1
