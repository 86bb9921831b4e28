# NVIDIA's L4, with the limits that NVIDIA documents.
format: 1
name: simulated L4
compute_capability: 89
multiprocessors: 58
local_memory: 101376 # 99 KiB
global_memory: 25769803776 # 24 GiB
