format: 1
description: Vertices whose tracks agree exactly, so that their weight is infinite.
chain: vertex
parameters: {algorithm: iterative}
input:
  file: input.csv
