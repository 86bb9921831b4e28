format: 1
source: seven.ptx
buffers: {out: {type: i32, len: 1, fill: 0}}
launches: [{kernel: seven, groups: 1, group_size: 1, args: [out, {u32: 1}]}]
expect: {out: {values: [8]}}
