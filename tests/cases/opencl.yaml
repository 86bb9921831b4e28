format: 1
source: opencl.cl
include: include
options: [-DOFFSET=1000]
buffers:
  out: {type: i32, len: 8}
  table: {type: i32, values: [1, 2, 3, 4]}
  x: {type: f32, len: 256, random: {min: 0, max: 4, seed: 3}}
  exact: {type: f32, len: 256}
  near: {type: f32, len: 256}
launches:
  - kernel: ids
    groups: [2, 1, 1]
    group_size: [2, 2, 1]
    args: [out, table, {struct: [{i8: 2}, {f32: 10.5}]}, {i32: [0, 50]}, {local: 16}]
  - {kernel: arithmetic, groups: [4], group_size: [64], args: [x, exact, near]}
expect:
  out: {values: [142, 139, 1142, 1139, 136, 133, 1136, 1133]}
  exact: agree
  near: {agree: true, rel: 1e-5}
