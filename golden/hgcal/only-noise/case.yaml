format: 1
description: No hit passes the cut, so every layer is empty.
chain: hgcal
parameters: {noise_cut: 10}
input:
  generate:
    events: 2
    seed: 7
    parameters: {showers: 0}
