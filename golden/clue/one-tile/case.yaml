format: 1
description: Every point in one tile, so each is a neighbour of all others.
chain: clue
parameters: {dc: 50, neighbour_weight: 0.5}
input:
  generate:
    events: 1
    seed: 3
    parameters: {layers: 1, points: 700, extent: 0, sigma: 2, weight_spread: 0.9}
