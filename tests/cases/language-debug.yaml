format: 1
source: language.cu
compiler: nvcc
options: -G
buffers:
  calls: {type: i32, len: 512}
  memory: {type: i32, len: 512}
  widths: {type: i64, len: 128}
  together: {type: u32, len: 256}
  state: {type: i32, len: 3, fill: 0}
launches:
  - {kernel: calls, groups: 2, group_size: 64, args: [calls, {struct: [{i8: -3}, {f64: 2.5}, {i16: [1, 2, 3]}]}]}
  - {kernel: memory, groups: 2, group_size: 64, args: [memory]}
  - {kernel: widths, groups: 2, group_size: 64, args: [widths]}
  - {kernel: together, groups: 2, group_size: 64, args: [together]}
  - {kernel: waiting, groups: 4, group_size: 40, args: [state]}
expect:
  calls: {file: language.calls.npy}
  memory: {file: language.memory.npy}
  widths: {file: language.widths.npy}
  together: {file: language.together.npy}
  state: {values: [0, 12880, 4]}
