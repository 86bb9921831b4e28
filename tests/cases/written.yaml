format: 1
source: written.ptx
buffers:
  out: {type: i32, len: 6}
launches:
  - {kernel: fill, groups: 1, group_size: 6, args: [out]}
expect:
  out: {values: [800, 2201, 16203, -2794, 8210, 215]}
