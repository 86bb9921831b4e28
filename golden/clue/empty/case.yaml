format: 1
description: No events.
chain: clue
input:
  generate:
    events: 0
    seed: 1
