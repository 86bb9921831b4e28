format: 1
description: The results are copied on a queue of their own.
chain: tpc
parameters: {delayed_output: true}
input:
  generate:
    events: 2
    seed: 2
    parameters: {primaries: 45, eta_max: 0.5, secondaries: 0.05}
large: true
