format: 1
description: Every track is a vertex, so an event has more vertices than any group has work-items.
chain: vertex
parameters: {min_tracks: 0, eps: 0}
input:
  generate:
    events: 2
    seed: 9
    parameters: {tracks: "1100, 33"}
