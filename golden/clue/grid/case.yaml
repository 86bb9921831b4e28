format: 1
description: A regular grid, where densities and distances tie and neighbours lie exactly at the radius.
chain: clue
parameters: {dc: 5, seed_delta: 1, outlier_delta: 2, rhoc: 60}
input:
  generate:
    events: 1
    seed: 4
    parameters: {shape: grid, points: 900}
hashes:
  input:
    offsets: 907e47ac0af41b60db26d739904228da9687734d5c4130ca04f42cc8fd88cdff
    x: 8f280e619e79fcb38047c6e76511ef7cb05418a35ea281a8a01999681f524445
    y: 333e8a4d4e4a683a1e8b0cf6179a25acd610bfe72ccfe81b1f2941491a6a5d70
    layer: efdfed370d3317a6a2cc6bcbc5fa1d13f7acaf9ee9c281def939efa4b3e17655
    weight: c0c9c135f8670d3775d0396e2a44ff744da3944c106172bbb6b1bf67c617b419
  densities:
    offsets: 907e47ac0af41b60db26d739904228da9687734d5c4130ca04f42cc8fd88cdff
    rho: b883af042ec6a3f92722cc28b17212778c3505d14580f276498dc3f886ef00cc
  nearest_higher:
    offsets: 907e47ac0af41b60db26d739904228da9687734d5c4130ca04f42cc8fd88cdff
    delta: c6d2281fd3d304c88bb659c9f386d32fe90b3c3408e00b2740e55fcd287a066f
    nearest: 51f4ef404b5955e418187d9c7f99bf991eced186245334cfabb803f0fb7af09e
  points:
    offsets: 907e47ac0af41b60db26d739904228da9687734d5c4130ca04f42cc8fd88cdff
    rho: b883af042ec6a3f92722cc28b17212778c3505d14580f276498dc3f886ef00cc
    delta: c6d2281fd3d304c88bb659c9f386d32fe90b3c3408e00b2740e55fcd287a066f
    nearest: 51f4ef404b5955e418187d9c7f99bf991eced186245334cfabb803f0fb7af09e
    seed: 0943ffecda9dc103aa1c06ec94bd53823614ea06c49ef7d25304fbf7ebfb6a3d
    cluster: 1110966c6220847ce99f93aa1b72b9866b4aab889a328b7b84729f18658f892b
