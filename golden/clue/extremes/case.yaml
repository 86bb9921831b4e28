format: 1
description: The largest coordinates and weights, and the least weights.
chain: clue
parameters: {dc: 2, rhoc: 1, neighbour_weight: 2}
input: {file: input.csv}
