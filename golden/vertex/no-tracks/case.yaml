format: 1
description: Events, but not one track.
chain: vertex
input:
  generate:
    events: 3
    seed: 5
    parameters: {tracks: 0}
