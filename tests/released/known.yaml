- case: wrong.yaml
  backend: sim
  verdict: fail
  reason: it expects 8 on purpose
