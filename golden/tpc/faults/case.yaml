format: 1
description: Close pairs, gaps, overlaps, useless states, runs of bad clusters and much noise.
chain: tpc
input:
  generate:
    events: 1
    seed: 5
    parameters: {primaries: 36, companions: 0.3, splits: 0.6, broken: 0.15, bursts: 0.4, outliers: 0.04, loss: 0.1, noise: 0.3}
