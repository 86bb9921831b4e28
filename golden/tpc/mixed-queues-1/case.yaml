format: 1
description: The borders are sorted sector by sector, on one further queue.
chain: tpc
parameters: {border_sort: per_sector, queues: 1}
input:
  generate:
    events: 2
    seed: 2
    parameters: {primaries: 45, eta_max: 0.5, secondaries: 0.05}
large: true
