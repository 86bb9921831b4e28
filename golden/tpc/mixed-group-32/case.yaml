format: 1
description: The smallest groups.
chain: tpc
input:
  generate:
    events: 2
    seed: 2
    parameters: {primaries: 45, eta_max: 0.5, secondaries: 0.05}
group_size: 32
large: true
