format: 1
description: Values that land exactly on a cut or a tie, in linking, fitting and splitting.
chain: vertex
parameters: {algorithm: iterative, min_tracks: 1, eps: 0.0625, errmax: 0.1, chi2max: 1e6}
input:
  file: input.csv
