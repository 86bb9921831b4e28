format: 1
description: Events with no points.
chain: clue
input:
  generate:
    events: 3
    seed: 1
    parameters: {points: 0}
