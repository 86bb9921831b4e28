format: 1
description: No events.
chain: hgcal
input:
  generate:
    events: 0
    seed: 1
