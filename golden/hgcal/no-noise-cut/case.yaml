format: 1
description: With no cut, hits down to the resolution of the sums are clustered.
chain: hgcal
parameters: {noise_cut: 0, kappa: 0}
input: {file: input.csv}
