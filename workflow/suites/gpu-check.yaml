# Tests every feature that needs an NVIDIA GPU, as briefly as still gives an interval. `make gpu-check` packs it.
# Exactly one comparison must come out `unfair`: that of the arm named planted-fault.
title: Does Fairstep work on this GPU?
budget: 5s
fewer_threads: true
workloads:
  - name: microgpt
    file: gpu_check.py
    arms: [cuda, cuda-tf32, cuda-bf16, cuda-fp16, cuda-compile, cuda-graph, planted-fault]
    budget: 30s
  - name: convnet
    arms: [cpu, cuda]
    budget: 20s
  - name: matmul
    params: {size: 4096}
    arms: [cuda-fp16]
  - name: bandwidth
    params: {mib: 512}
    arms: [cuda]
  - name: launch
    arms: [cuda]
arms:
  - {name: cpu}
  - {name: cuda, device: cuda}
  - {name: cuda-tf32, device: cuda, dtype: tf32}
  - {name: cuda-bf16, device: cuda, dtype: bf16}
  - {name: cuda-fp16, device: cuda, dtype: fp16}
  - {name: cuda-compile, device: cuda, mode: compile}
  - {name: cuda-graph, device: cuda, mode: graph}
  # This variant claims fp32, but its code switches TF32 on.
  - {name: planted-fault, device: cuda, vars: {PLANT_TF32: 1}}
