# A desktop GPU with sub-groups of 16 and no doubles, as many of Intel's are.
format: 1
name: simulated GPU with sub-groups of 16
sub_group_width: 16
max_group_size: 512
local_memory: 65536 # 64 KiB
global_memory: 17179869184 # 16 GiB
resident_groups: 32
f64: false
denormals: true
