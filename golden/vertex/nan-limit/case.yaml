format: 1
description: A chi2 limit of zero times an infinite variance is NaN, which counts as compatible.
chain: vertex
parameters: {chi2max: 0, min_tracks: 1}
input:
  file: input.csv
