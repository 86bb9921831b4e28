format: 1
description: Events around the sizes of a sub-group and of a group of 1024.
chain: vertex
parameters: {errmax: 0.02}
input:
  generate:
    events: 5
    seed: 1024
    parameters: {vertices: 6, tracks: "33, 1023, 1024, 1025, 2049"}
group_size: 1024
