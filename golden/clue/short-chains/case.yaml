format: 1
description: Chains of followers just longer than two passes can walk.
chain: clue
parameters: {dc: 0.5, seed_delta: 1}
input:
  generate:
    events: 1
    seed: 5
    parameters: {shape: chain, layers: 1, points: 1026}
