# NVIDIA's H100 in its SXM form, with the limits that NVIDIA documents.
format: 1
name: simulated H100
compute_capability: 90
multiprocessors: 132
local_memory: 232448 # 227 KiB
global_memory: 85899345920 # 80 GiB
