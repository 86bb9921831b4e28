format: 1
description: Each way for an id to be impossible, beside the nearest possible one.
chain: hgcal
input: {file: input.csv}
