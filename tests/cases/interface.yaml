format: 1
source: interface.cu
include: [include]
defines: {STEP: 100}
buffers:
  block: {type: u8, len: 256}
  gain: {type: f32, symbol: "calibration::gain", values: [1, 0.5]}
  launches: {type: i32, symbol: launches}
  hits: {struct: &hits [energy, {u8: 3}, {struct: [count, kept]}]}
  small: {type: u32, values: [1, 2, 3]}
  wide: {type: f64, values: [0.5, -.inf]}
views:
  energy: {of: block, offset: 4, type: f32, values: [4, 4, 3, 8, 9, 6]}
  count: {of: block, offset: 32, type: i32, len: 1, fill: 0}
  kept: {of: block, offset: 36, type: i32, len: count}
  group: {of: block, offset: 100, type: i32, len: 6}
launches:
  - {kernel: select, groups: [1], group_size: [6], args: [{struct: *hits}, group]}
  - {kernel: "count(const Hits *)", groups: [1], group_size: [1], args: [hits]}
  - {kernel: "count(int)", groups: [1], group_size: [1], args: [{i32: 0x100}]}
  - {kernel: "ns::reverse<ns::Index>", groups: [1], group_size: [3], shared_bytes: 60012, args: [small]}
  - {kernel: "ns::reverse<double, 1>", groups: [1], group_size: [2], shared_bytes: 60016, args: [wide]}
expect:
  kept: {values: [4, 0, 3], unordered: true}
  group: {values: [0, -1, -1, 1, 1, -1], labels: true, none: [9999]}
  launches: {values: [269]}
  small: {values: [103, 102, 101]}
  wide: {values: [-.inf, 1.5]}
