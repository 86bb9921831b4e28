format: 1
description: Distances and densities at the limits, and one float to either side.
chain: clue
parameters: {dc: 5, seed_delta: 5, outlier_delta: 5, rhoc: 2.5, neighbour_weight: 0.5}
input: {file: input.csv}
