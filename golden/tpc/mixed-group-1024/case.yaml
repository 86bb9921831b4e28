format: 1
description: The largest groups.
chain: tpc
input:
  generate:
    events: 2
    seed: 2
    parameters: {primaries: 45, eta_max: 0.5, secondaries: 0.05}
group_size: 1024
large: true
