format: 1
description: More events than a group has work-items, of a few points each.
chain: clue
parameters: {rhoc: 2}
input:
  generate:
    events: 300
    seed: 7
    parameters: {points: 5, extent: 8, noise: 0.3}
