format: 1
source: intel-early-return.cl
buffers:
  limits: {type: u32, values: [2, 1, 1]}
  out: {type: u32, len: 2, fill: 0}
launches:
  - {kernel: within_limits, groups: [1], group_size: [2], args: [limits, out]}
expect:
  out: {values: [1, 1]}
