format: 1
description: Vertices on either side of the limits of splitting, and one that loses every track.
chain: vertex
parameters: {algorithm: iterative, min_tracks: 1, chi2max: 1e6}
input:
  file: input.csv
