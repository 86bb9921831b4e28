format: 1
description: Identical tracks, signed zeros, and vertices with equal sums of pt squared.
chain: vertex
input:
  file: input.csv
