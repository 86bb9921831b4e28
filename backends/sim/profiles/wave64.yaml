# A data-centre GPU with wavefronts of 64, as AMD's have.
format: 1
name: simulated GPU with sub-groups of 64
sub_group_width: 64
max_group_size: 1024
local_memory: 65536 # 64 KiB
global_memory: 68719476736 # 64 GiB
resident_groups: 104
f64: true
denormals: true
