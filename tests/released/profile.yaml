format: 1
name: our accelerator
sub_group_width: 4
local_memory: 32768
