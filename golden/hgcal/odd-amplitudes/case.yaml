format: 1
description: Amplitudes and times that are negative, zero, huge or not numbers.
chain: hgcal
input: {file: input.csv}
