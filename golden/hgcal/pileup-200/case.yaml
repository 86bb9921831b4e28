format: 1
description: A busy crossing.
chain: hgcal
input:
  generate:
    events: 1
    seed: 4
    parameters: {pileup: 200, showers: 10, noise_hits: 10000}
large: true
plots: true
