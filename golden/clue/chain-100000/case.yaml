format: 1
description: One chain of 100,000 followers, in random order.
chain: clue
parameters: {dc: 0.5, seed_delta: 1}
input:
  generate:
    events: 1
    seed: 6
    parameters: {shape: chain, layers: 1, points: 100001}
large: true
hashes:
  input:
    offsets: 56d1c860a2712336c7befa5c1bdfd876130f82512890d14abffbe3e45277fdae
    x: 82bb15e333fcd9a2bb4c10bc5bbc3bd927715b7f1186d60e8fbae88a7f489f43
    y: f876e29c8f01ac02c4b883a3b3c3650a64fa4810dcf78d1d880f56610a2e7279
    layer: f876e29c8f01ac02c4b883a3b3c3650a64fa4810dcf78d1d880f56610a2e7279
    weight: e26251838ca98aa018044d35af4cf36ce182402666bce38aa71f46925790fdfb
  densities:
    offsets: 56d1c860a2712336c7befa5c1bdfd876130f82512890d14abffbe3e45277fdae
    rho: e26251838ca98aa018044d35af4cf36ce182402666bce38aa71f46925790fdfb
  nearest_higher:
    offsets: 56d1c860a2712336c7befa5c1bdfd876130f82512890d14abffbe3e45277fdae
    delta: b69c4dd33082fa88b675178cade932f63e7df326bd84de57d3a03ea4b8d3fd55
    nearest: 062337ea6bf5a5fce75a751b13810ee2fc148a44f41389b02c1f12025306e69d
  points:
    offsets: 56d1c860a2712336c7befa5c1bdfd876130f82512890d14abffbe3e45277fdae
    rho: e26251838ca98aa018044d35af4cf36ce182402666bce38aa71f46925790fdfb
    delta: b69c4dd33082fa88b675178cade932f63e7df326bd84de57d3a03ea4b8d3fd55
    nearest: 062337ea6bf5a5fce75a751b13810ee2fc148a44f41389b02c1f12025306e69d
    seed: 57243ed1373988f18602dec3bf6497f8052698d1506abee68c9527ce4b5b47cd
    cluster: f876e29c8f01ac02c4b883a3b3c3650a64fa4810dcf78d1d880f56610a2e7279
