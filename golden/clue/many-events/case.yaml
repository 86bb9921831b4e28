format: 1
description: More events than a group has work-items, of a few points each.
chain: clue
parameters: {rhoc: 2}
input:
  generate:
    events: 300
    seed: 7
    parameters: {points: 5, extent: 8, noise: 0.3}
hashes:
  input:
    offsets: 35ce1f873107fa1bbba886aa2cf92618fae0c3216500be02c53d6c9fb4c30b0f
    x: 0357a3a1aaec6d606039bd8c1262bdf9098c1015e4c489d7a2143215c26e7fcf
    y: 6f752a4c8989d23d635ca4ddccb2f19b4dac07f9dea02c3dbd9e1c293f834088
    layer: 80a2a9a9c449b9383e6a5a9c22dcd775d34f58dfcda092007eebb855da2d27e1
    weight: ae4eebe1da25a65e3176ebe564a06b609b5e98a50439d8685de2987d5d230115
  densities:
    offsets: 35ce1f873107fa1bbba886aa2cf92618fae0c3216500be02c53d6c9fb4c30b0f
    rho: a3e38fa131d11f826e079cd0f7997267bb70b6e31e05caeded63759c32c64f29
  nearest_higher:
    offsets: 35ce1f873107fa1bbba886aa2cf92618fae0c3216500be02c53d6c9fb4c30b0f
    delta: 7e276d3050533b5b0127310753aa9e5922e4d507f89bfb99fd606d2ee726946c
    nearest: 06ddd2ab4418f58a02ce6d4904acb571ee590e65bea08b0cd749e6ae215205e4
  points:
    offsets: 35ce1f873107fa1bbba886aa2cf92618fae0c3216500be02c53d6c9fb4c30b0f
    rho: a3e38fa131d11f826e079cd0f7997267bb70b6e31e05caeded63759c32c64f29
    delta: 7e276d3050533b5b0127310753aa9e5922e4d507f89bfb99fd606d2ee726946c
    nearest: 06ddd2ab4418f58a02ce6d4904acb571ee590e65bea08b0cd749e6ae215205e4
    seed: 44c4e20a32995041d06bda34bc99f7fd6a6442f996ebcd0a248f5aafc562a9d9
    cluster: 297b5c2d7009383e2111bf5fb1da50f6a9050fab06466b18dfad26821e850d0b
