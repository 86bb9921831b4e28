format: 1
description: The same points in layers far apart, with none in those between.
chain: clue
parameters: {rhoc: 2.5}
input: {file: input.csv}
