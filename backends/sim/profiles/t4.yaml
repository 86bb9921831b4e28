# NVIDIA's T4, with the limits that NVIDIA documents.
format: 1
name: simulated T4
compute_capability: 75
multiprocessors: 40
local_memory: 65536 # 64 KiB
global_memory: 17179869184 # 16 GiB
