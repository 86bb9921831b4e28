format: 1
description: A built-in chain under parameters of your own.
chain: vertex
parameters: {algorithm: dbscan, eps: 0.03}
input:
  generate: {events: 2, seed: 1}
golden: reference
