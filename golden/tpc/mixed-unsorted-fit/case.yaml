format: 1
description: The tracks are fitted in their own order.
chain: tpc
parameters: {sort_tracks: false}
input:
  generate:
    events: 2
    seed: 2
    parameters: {primaries: 45, eta_max: 0.5, secondaries: 0.05}
large: true
