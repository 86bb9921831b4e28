format: 1
description: A regular grid, where densities and distances tie and neighbours lie exactly at the radius.
chain: clue
parameters: {dc: 5, seed_delta: 1, outlier_delta: 2, rhoc: 60}
input:
  generate:
    events: 1
    seed: 4
    parameters: {shape: grid, points: 900}
