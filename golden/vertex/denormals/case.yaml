format: 1
description: Positions, variances and sums below the smallest normal f32.
chain: vertex
parameters: {pt_min: 0}
input:
  file: input.csv
needs: [denormals]
