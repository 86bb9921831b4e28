# Faults of drivers, for `coincide check --known known/drivers.yaml`. Each has a reproducer beside
# this file.
- case: "*intel-early-return.yaml"
  backend: opencl
  driver: Intel(R) OpenCL 2026.22.*
  verdict: fail
  reason: &early-return >-
    the optimiser makes every work-item take an early return on its local id, if an earlier kernel
    of the program has a return on its global index (known/intel-early-return.yaml)
- case: runtime/ids
  backend: opencl
  driver: Intel(R) OpenCL 2026.22.*
  verdict: fail
  reason: *early-return
- case: runtime/slices
  backend: opencl
  driver: Intel(R) OpenCL 2026.22.*
  verdict: fail
  reason: *early-return
