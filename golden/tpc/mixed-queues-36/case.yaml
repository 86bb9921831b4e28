format: 1
description: The borders are sorted on one queue for each sector.
chain: tpc
parameters: {border_sort: per_sector, queues: 36}
input:
  generate:
    events: 2
    seed: 2
    parameters: {primaries: 45, eta_max: 0.5, secondaries: 0.05}
large: true
