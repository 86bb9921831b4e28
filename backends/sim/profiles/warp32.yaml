# A data-centre GPU with warps of 32, sized as an H100 is.
format: 1
name: simulated GPU
compute_capability: 90
sub_group_width: 32
max_group_size: 1024
local_memory: 232448 # 227 KiB
global_memory: 85899345920 # 80 GiB
resident_groups: 132
f64: true
denormals: true
