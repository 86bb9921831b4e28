format: 1
description: The borders are sorted sector by sector, across four queues.
chain: tpc
parameters: {border_sort: per_sector}
input:
  generate:
    events: 2
    seed: 2
    parameters: {primaries: 45, eta_max: 0.5, secondaries: 0.05}
large: true
