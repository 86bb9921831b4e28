format: 1
description: The cuts on pt, hits and quality, each at its edge.
chain: vertex
input:
  file: input.csv
