format: 1
description: Clusters over noise in several layers and events, with unit weights.
chain: clue
input:
  generate:
    events: 3
    seed: 1
    parameters: {layers: 3, points: 600}
plots: true
