format: 1
description: Stiff and soft tracks in two events. The cases `mixed-*` have the same hashes.
chain: tpc
input:
  generate:
    events: 2
    seed: 2
    parameters: {primaries: 45, eta_max: 0.5, secondaries: 0.05}
