format: 1
description: A chain with no stored golden.
chain: vertex
parameters: {algorithm: iterative}
input:
  generate: {events: 2, seed: 1}
golden: reference
