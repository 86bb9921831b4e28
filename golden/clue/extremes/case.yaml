format: 1
description: The largest coordinates and weights, and the least weights.
chain: clue
parameters: {dc: 2, rhoc: 1, neighbour_weight: 2}
input: {file: input.csv}
hashes:
  input:
    offsets: db0b3b27d738ffb4b7528d758828c3ff41cbe7cc9ab426fd0f1178b0711f9eee
    x: d0dd6f3dabc4851c7b7a615afdad298bda8c32ca4161f024af89787fe9ac8b2b
    y: 77cca13778a3fa5fe4709d7c1ac013fde22673d3e7a04dd3462901f9a02c01c6
    layer: 912a369468ac492cde2e9016c6b229f4b909afa05b25867ed3adbeb6694b13fa
    weight: 19381723cb03a999788a0bfaec6063ef72918cc5c0875dab7491966cd2307e68
  densities:
    offsets: db0b3b27d738ffb4b7528d758828c3ff41cbe7cc9ab426fd0f1178b0711f9eee
    rho: 2f412f81794f33ed133999aaa0899b046d27c2804ddc9da172ac51275024e4e4
  nearest_higher:
    offsets: db0b3b27d738ffb4b7528d758828c3ff41cbe7cc9ab426fd0f1178b0711f9eee
    delta: c39e8900adb0db4bed0ae534074f708d8a268533d57334d3ec37b4ff40aecb70
    nearest: 19959d0879db49689041736e5bd073b495f2038d6b6bd0de719b4e96685b52cf
  points:
    offsets: db0b3b27d738ffb4b7528d758828c3ff41cbe7cc9ab426fd0f1178b0711f9eee
    rho: 2f412f81794f33ed133999aaa0899b046d27c2804ddc9da172ac51275024e4e4
    delta: c39e8900adb0db4bed0ae534074f708d8a268533d57334d3ec37b4ff40aecb70
    nearest: 19959d0879db49689041736e5bd073b495f2038d6b6bd0de719b4e96685b52cf
    seed: b565d265c6033ac091f3465ba4eed842323db78386088fa6eb8500d1fb39a3ca
    cluster: 4df9d7526c3884ad0531254b60b684466d4844887b59c36f6e87a551505375d3
