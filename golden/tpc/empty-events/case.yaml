format: 1
description: Events with no particle, or with one that may never reach a pad row.
chain: tpc
input:
  generate:
    events: 6
    seed: 8
    parameters: {primaries: 1, pt_min: 0.02, pt_max: 0.1, turns: 1}
