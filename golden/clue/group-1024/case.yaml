format: 1
description: The largest groups, and more bins than one group scans.
chain: clue
input:
  generate:
    events: 1
    seed: 8
    parameters: {layers: 1, points: 2049}
group_size: 1024
