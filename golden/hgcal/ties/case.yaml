format: 1
description: Equal hits on the regular grid of cells, hits that share a cell, and a cluster too even to have a mean.
chain: hgcal
input: {file: input.csv}
