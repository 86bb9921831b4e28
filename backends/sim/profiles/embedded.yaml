# A small GPU that runs two groups at a time.
format: 1
name: simulated embedded GPU
sub_group_width: 8
max_group_size: 256
local_memory: 16384 # 16 KiB
global_memory: 268435456 # 256 MiB
resident_groups: 2
f64: false
denormals: false
