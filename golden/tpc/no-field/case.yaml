format: 1
description: Straight tracks with the magnet off.
chain: tpc
parameters: {bz: 0}
input:
  generate:
    events: 1
    seed: 6
    parameters: {bz: 0, primaries: 10}
