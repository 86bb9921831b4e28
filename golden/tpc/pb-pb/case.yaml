format: 1
description: A central Pb-Pb collision.
chain: tpc
input:
  generate:
    events: 1
    seed: 9
    parameters: {primaries: 3500}
large: true
plots: true
