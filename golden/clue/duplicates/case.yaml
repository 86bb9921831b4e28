format: 1
description: Points at one place, with equal and unequal weights, under radii of zero.
chain: clue
parameters: {dc: 0, rhoc: 2.5}
input: {file: input.csv}
