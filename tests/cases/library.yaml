format: 1
source: library.cu
compiler: nvcc
buffers:
  keys: {type: i32, len: 128, random: {min: -1000, max: 1000, seed: 1}}
  sums: {type: i32, len: 128}
  total: {type: i32, values: [0]}
  x: {type: f32, len: 64, random: {min: 0.01, max: 6, seed: 2}}
  singles: {type: f32, len: 512}
  doubles: {type: f64, len: 512}
  halves: {type: f32, len: 64}
launches:
  - {kernel: sort_and_scan, groups: 1, group_size: 64, args: [keys, sums, total]}
  - {kernel: functions, groups: 1, group_size: 64, args: [x, singles, doubles, halves]}
expect:
  sums: {file: library.sums.npy}
  total: {file: library.total.npy}
  # The maths library starts from approximate instructions, whose bits differ between devices.
  singles: {file: library.singles.npy, ulp: 2}
  doubles: {file: library.doubles.npy, ulp: 1}
  halves: {file: library.halves.npy}
