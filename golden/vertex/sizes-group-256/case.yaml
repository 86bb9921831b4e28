format: 1
description: Events around the sizes of a sub-group and of a group of 256.
chain: vertex
parameters: {errmax: 0.02}
input:
  generate:
    events: 12
    seed: 256
    parameters: {vertices: 6, tracks: "31, 32, 33, 63, 64, 65, 255, 256, 257, 511, 512, 513"}
group_size: 256
