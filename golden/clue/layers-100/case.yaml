format: 1
description: Many layers that share the bins, and more chunks than a group has work-items.
chain: clue
parameters: {dc: 3, seed_delta: 5, outlier_delta: 5}
input:
  generate:
    events: 1
    seed: 9
    parameters: {layers: 100, points: 1000, extent: 80}
large: true
group_size: 32
hashes:
  input:
    offsets: c2e088bcf134bcd5cb4ba13ba483ee1b0d6efe1c7cd72eb1b69d26e4135377cd
    x: 62ebf9343266452008afd890133c7c895a40a3c3190cc7744975613df5a23a05
    y: aea606da71f453490a32fbab7a2bd0ffc1586549e8475bfaa7d4c33e4adffa01
    layer: d9dd20fec00ccd567214e5875453757b02a5a0f0ab0cf83aeed911a01f240a4b
    weight: f425341f4364f7e50430dcca19de2ea1e9ddd7fb908816d36edf8eb2fe612e62
  densities:
    offsets: c2e088bcf134bcd5cb4ba13ba483ee1b0d6efe1c7cd72eb1b69d26e4135377cd
    rho: 8655aafed4382bb6d9f7d4930e06e1c2d262921d2352fb8384eb3c8a9b291cac
  nearest_higher:
    offsets: c2e088bcf134bcd5cb4ba13ba483ee1b0d6efe1c7cd72eb1b69d26e4135377cd
    delta: d0851475bdf43685ce10059b0b16224865f4f378d68cc6d20b3fda7317d8fa3a
    nearest: 0d94ff8bcb4fde31b5c56d7fdc0e96b44427143cb69f0d23d4203c93ac176e42
  points:
    offsets: c2e088bcf134bcd5cb4ba13ba483ee1b0d6efe1c7cd72eb1b69d26e4135377cd
    rho: 8655aafed4382bb6d9f7d4930e06e1c2d262921d2352fb8384eb3c8a9b291cac
    delta: d0851475bdf43685ce10059b0b16224865f4f378d68cc6d20b3fda7317d8fa3a
    nearest: 0d94ff8bcb4fde31b5c56d7fdc0e96b44427143cb69f0d23d4203c93ac176e42
    seed: d8096a73a76d8ab9f32a38604239943bbc2c0dd861cbde97c1cfde738d012deb
    cluster: 54d34be15164d61819ce7e4c13510d6c832135518284f7dd4d223ea36bba1090
