format: 1
description: NaN and infinity in each column, and finite values whose squares overflow.
chain: vertex
input:
  file: input.csv
