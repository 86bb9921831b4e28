format: 1
description: Electromagnetic showers and noise in a new detector.
chain: hgcal
input:
  generate:
    events: 3
    seed: 1
    parameters: {hadrons: 0, noise_hits: 100}
