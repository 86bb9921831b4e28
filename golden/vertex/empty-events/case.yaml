format: 1
description: Empty events first, last and between full ones.
chain: vertex
input:
  generate:
    events: 7
    seed: 6
    parameters: {vertices: 4, tracks: "0, 40, 0, 0, 25, 60, 0"}
