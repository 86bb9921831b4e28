format: 1
description: A peripheral Pb-Pb collision under the original's rules, where wrong partners compete.
chain: tpc
parameters: {rules: original}
input:
  generate:
    events: 1
    seed: 10
    parameters: {primaries: 600, eta_max: 0.2}
large: true
