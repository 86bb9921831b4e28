format: 1
description: Weights of both signs, whose float sum would depend on its order.
chain: clue
parameters: {dc: 4, seed_delta: 9, outlier_delta: 6, rhoc: 3.5, neighbour_weight: 0.3}
input:
  generate:
    events: 2
    seed: 2
    parameters: {points: 700, extent: 60, weight_spread: 2}
group_size: 32
