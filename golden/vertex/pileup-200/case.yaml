format: 1
description: Events of about 200 vertices, many of which merge and are split again.
chain: vertex
input:
  generate:
    events: 3
    seed: 200
    parameters: {vertices: 200}
