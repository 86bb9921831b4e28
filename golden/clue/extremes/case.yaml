format: 1
description: The largest coordinates and weights, and weights below the resolution.
chain: clue
parameters: {dc: 2, rhoc: 1, neighbour_weight: 2}
input: {file: input.csv}
hashes:
  input:
    offsets: db0b3b27d738ffb4b7528d758828c3ff41cbe7cc9ab426fd0f1178b0711f9eee
    x: d0dd6f3dabc4851c7b7a615afdad298bda8c32ca4161f024af89787fe9ac8b2b
    y: 77cca13778a3fa5fe4709d7c1ac013fde22673d3e7a04dd3462901f9a02c01c6
    layer: 912a369468ac492cde2e9016c6b229f4b909afa05b25867ed3adbeb6694b13fa
    weight: 458fed0a3dbccb26700df26c1098316e1fb9ef2fa014b5b045db69df481aaeb5
  densities:
    offsets: db0b3b27d738ffb4b7528d758828c3ff41cbe7cc9ab426fd0f1178b0711f9eee
    rho: 2d9e00306468ac8058271daef290137d7e06c47366a094288d376b73c38cd643
  nearest_higher:
    offsets: db0b3b27d738ffb4b7528d758828c3ff41cbe7cc9ab426fd0f1178b0711f9eee
    delta: a5ef76de86c59a06e6e0bab33ef42e5d761480ee3c5a044dcf2c61f6a74853b5
    nearest: b2770112446dcd6a354171f2d403c6b4f70bb9ecf6a2953807773b573e208057
  points:
    offsets: db0b3b27d738ffb4b7528d758828c3ff41cbe7cc9ab426fd0f1178b0711f9eee
    rho: 2d9e00306468ac8058271daef290137d7e06c47366a094288d376b73c38cd643
    delta: a5ef76de86c59a06e6e0bab33ef42e5d761480ee3c5a044dcf2c61f6a74853b5
    nearest: b2770112446dcd6a354171f2d403c6b4f70bb9ecf6a2953807773b573e208057
    seed: b565d265c6033ac091f3465ba4eed842323db78386088fa6eb8500d1fb39a3ca
    cluster: 4df9d7526c3884ad0531254b60b684466d4844887b59c36f6e87a551505375d3
