format: 1
description: One chain of 100,000 followers, in random order.
chain: clue
parameters: {dc: 0.5, seed_delta: 1}
input:
  generate:
    events: 1
    seed: 6
    parameters: {shape: chain, layers: 1, points: 100001}
large: true
