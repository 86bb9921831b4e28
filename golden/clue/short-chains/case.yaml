format: 1
description: Chains of followers just longer than two passes can walk.
chain: clue
parameters: {dc: 0.5, seed_delta: 1}
input:
  generate:
    events: 1
    seed: 5
    parameters: {shape: chain, layers: 1, points: 1026}
hashes:
  input:
    offsets: 8c51fd57be58217301ecc1053178795ada036d78633c3e1e454daf4e28f5e0b9
    x: a159fd476cf85856c296d18e180ccf87bf70b9274c1067dbc47feaf02d4ccfc5
    y: 071982ff9d0ae3bf4c8f9ca4d25647c7530af1e7963794e7842a3152acb9dee4
    layer: 071982ff9d0ae3bf4c8f9ca4d25647c7530af1e7963794e7842a3152acb9dee4
    weight: f8c3233bd9f5ce8544f0e5a09949a5153e6b0a521072b94b553af80acd56a2e4
  densities:
    offsets: 8c51fd57be58217301ecc1053178795ada036d78633c3e1e454daf4e28f5e0b9
    rho: f8c3233bd9f5ce8544f0e5a09949a5153e6b0a521072b94b553af80acd56a2e4
  nearest_higher:
    offsets: 8c51fd57be58217301ecc1053178795ada036d78633c3e1e454daf4e28f5e0b9
    delta: 63080cb0fa4d99b996012936a08355f6f06f094f5cf5564f3bd5026bd76df158
    nearest: 1082f1eb56d9b6ac9460000ed27a28a7de7e7003a53f2990f25113e07c710345
  points:
    offsets: 8c51fd57be58217301ecc1053178795ada036d78633c3e1e454daf4e28f5e0b9
    rho: f8c3233bd9f5ce8544f0e5a09949a5153e6b0a521072b94b553af80acd56a2e4
    delta: 63080cb0fa4d99b996012936a08355f6f06f094f5cf5564f3bd5026bd76df158
    nearest: 1082f1eb56d9b6ac9460000ed27a28a7de7e7003a53f2990f25113e07c710345
    seed: 8193b08f9d01cea7a64a547300378dc260b89fef6e1756f7a5b9a5846b7cb2d1
    cluster: 071982ff9d0ae3bf4c8f9ca4d25647c7530af1e7963794e7842a3152acb9dee4
