format: 1
description: Events of about 50 vertices, with the default parameters.
chain: vertex
input:
  generate:
    events: 8
    seed: 50
plots: true
