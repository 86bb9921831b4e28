format: 1
description: Every point in one tile, so each is a neighbour of all others.
chain: clue
parameters: {dc: 50, neighbour_weight: 0.5}
input:
  generate:
    events: 1
    seed: 3
    parameters: {layers: 1, points: 700, extent: 0, sigma: 2, weight_spread: 0.9}
hashes:
  input:
    offsets: 1d430e5131580492702c0f6ab240ebfd8ad5d125bfacbdecc96bca4efc5ca955
    x: ec4beb5d6695b2c0cea5fb2d61d9c387854b4895e2bf24d05ffd166df64b8537
    y: 4a76f4fbe16d6c770ee1f3308386b32d5ff2b8cf01986253a430f797507c8783
    layer: 54a0fad416cf78ba18c6a06b8ee530438828bbf0eb83e3d54cc281fbf8bf6f8d
    weight: 52550f47d6fbdd2996b660f59e5cd97dd3172ffa0aec4db7d4a796d2f8f872c2
  densities:
    offsets: 1d430e5131580492702c0f6ab240ebfd8ad5d125bfacbdecc96bca4efc5ca955
    rho: daf032830b0db6d8364cf888736b25ebd2682c419e66d206109988a41c8f316b
  nearest_higher:
    offsets: 1d430e5131580492702c0f6ab240ebfd8ad5d125bfacbdecc96bca4efc5ca955
    delta: d356e8869e0145a81d6180dade47256f336a76d61dceb4e5bb4f8c743e4e5cfe
    nearest: 196dc65295c852186bcf433d647cdeec1feee8e332dabcffb117b7dccb2e99c0
  points:
    offsets: 1d430e5131580492702c0f6ab240ebfd8ad5d125bfacbdecc96bca4efc5ca955
    rho: daf032830b0db6d8364cf888736b25ebd2682c419e66d206109988a41c8f316b
    delta: d356e8869e0145a81d6180dade47256f336a76d61dceb4e5bb4f8c743e4e5cfe
    nearest: 196dc65295c852186bcf433d647cdeec1feee8e332dabcffb117b7dccb2e99c0
    seed: bd42e704327e2c0b9bb5679bf14cd11b5ba3235603ce5530de390f3d930402ba
    cluster: 54a0fad416cf78ba18c6a06b8ee530438828bbf0eb83e3d54cc281fbf8bf6f8d
