format: 1
description: The largest groups, and more bins than one group scans.
chain: clue
input:
  generate:
    events: 1
    seed: 8
    parameters: {layers: 1, points: 2049}
group_size: 1024
hashes:
  input:
    offsets: 8a6beb8aab990005ff87dc9b7e2054fb50338b2a44c49e8fea68e7e61abe8df4
    x: aea352907707d7bea32face570187a123b669c3dc63d4023b3698b70cf1f5acc
    y: 2330c081e2a950a50cbc1e5c93b5c34f3fed332c799db6494607fb6009784193
    layer: ab5a6a9a2524efba20149f9607167cb5b7c0dc48d06cb1bf59a8faecf7441184
    weight: e05e6e514804a7cd0296b67c1bcaf418ffeae0e7aedb7429f2d84dbc26287168
  densities:
    offsets: 8a6beb8aab990005ff87dc9b7e2054fb50338b2a44c49e8fea68e7e61abe8df4
    rho: 0c5c45b9b5f0f40490852c0fff8d8e596e2d2fa2c306010e2e2b3fb372e16f83
  nearest_higher:
    offsets: 8a6beb8aab990005ff87dc9b7e2054fb50338b2a44c49e8fea68e7e61abe8df4
    delta: 2225153a18ad4a1250b214a49eb02d31b46c381f144f2f2a2feca1c9caf96190
    nearest: 8b2b1ea9b9fd88a718d9353f5027df45b2cf78f9940f49e01eb8743906940000
  points:
    offsets: 8a6beb8aab990005ff87dc9b7e2054fb50338b2a44c49e8fea68e7e61abe8df4
    rho: 0c5c45b9b5f0f40490852c0fff8d8e596e2d2fa2c306010e2e2b3fb372e16f83
    delta: 2225153a18ad4a1250b214a49eb02d31b46c381f144f2f2a2feca1c9caf96190
    nearest: 8b2b1ea9b9fd88a718d9353f5027df45b2cf78f9940f49e01eb8743906940000
    seed: db3176423345dfc5f80c3acd126333b28a743de0a244dedca2d5934bc6b20d0a
    cluster: ca1f7ededf0c211ab7236e02a8b1eb66cbdb90dd1f179749ebda5b4e6508966f
