format: 1
description: Weights of both signs, whose float sum would depend on its order.
chain: clue
parameters: {dc: 4, seed_delta: 9, outlier_delta: 6, rhoc: 3.5, neighbour_weight: 0.3}
input:
  generate:
    events: 2
    seed: 2
    parameters: {points: 700, extent: 60, weight_spread: 2}
group_size: 32
hashes:
  input:
    offsets: c3721bdb967608409aeec8d3fbf20aa7158b2c43c5266a16db9d1a12efea1828
    x: e8ed153bed05ca9c8a866005cd71e3db135e6e6fb68de92f6b6bae3e32aaeb15
    y: f301076e5a76bb1f6c33b82608bd82c220819d6370e60cc28ec3ce384dcee7d9
    layer: 384e083a10b50983f5fd863f869e40624ce8abfcb5073b3e0ea1a9a2ea105189
    weight: 75443a15a1a1b3fb0b82462da22d672d646195fd8abec9972b8506fe1d0810b9
  densities:
    offsets: c3721bdb967608409aeec8d3fbf20aa7158b2c43c5266a16db9d1a12efea1828
    rho: a4bc553b6596f782573d945ad142032432579c105b4b01f144963808e5dc43f5
  nearest_higher:
    offsets: c3721bdb967608409aeec8d3fbf20aa7158b2c43c5266a16db9d1a12efea1828
    delta: e58691f75a8891458936d3f0d1a18dd1ccc822bcf73d6012ba84bf4cad65a959
    nearest: e65a33fb4c94de7e54287a2729c0fd35cf8a5df74199d0b6b354ce3506ece011
  points:
    offsets: c3721bdb967608409aeec8d3fbf20aa7158b2c43c5266a16db9d1a12efea1828
    rho: a4bc553b6596f782573d945ad142032432579c105b4b01f144963808e5dc43f5
    delta: e58691f75a8891458936d3f0d1a18dd1ccc822bcf73d6012ba84bf4cad65a959
    nearest: e65a33fb4c94de7e54287a2729c0fd35cf8a5df74199d0b6b354ce3506ece011
    seed: d104477f0c7e8737996245aa0028357ce902233f56085576de83184caf938034
    cluster: 0107a26e61f63fb79b046ec83a3e1439c11e734269de4f0b705e6ebae706e55f
