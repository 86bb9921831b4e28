format: 1
description: Many layers that share the bins, and more chunks than a group has work-items.
chain: clue
parameters: {dc: 3, seed_delta: 5, outlier_delta: 5}
input:
  generate:
    events: 1
    seed: 9
    parameters: {layers: 100, points: 1000, extent: 80}
large: true
group_size: 32
