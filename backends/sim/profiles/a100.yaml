# NVIDIA's A100, with the limits that NVIDIA documents.
format: 1
name: simulated A100
compute_capability: 80
multiprocessors: 108
local_memory: 166912 # 163 KiB
global_memory: 85899345920 # 80 GiB
