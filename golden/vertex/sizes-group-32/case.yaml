format: 1
description: Events around the sizes of a sub-group and of a group of 32.
chain: vertex
parameters: {errmax: 0.02}
input:
  generate:
    events: 11
    seed: 32
    parameters: {vertices: 6, tracks: "1, 2, 31, 32, 33, 63, 64, 65, 127, 128, 129"}
group_size: 32
