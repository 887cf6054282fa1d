# A network of tiny layers, whose step is hundreds of kernel launches, and the batched fit of its candidate neurons.
title: What helps a network of many small layers?
budget: 3m
gpu_budget: auto
fewer_threads: true
workloads:
  - name: polynet
  - name: polynet
    task: eval
    arms: [eager, compile, cuda, cuda-compile]
    budget: 2m
  - name: polynet
    params: {candidates: [28, 70, 140, 280, 600]}
    arms: [eager, cuda]
    budget: 25s
arms:
  - {name: eager}
  - {name: compile, mode: compile}
  - {name: cuda, device: cuda, data_on_device: true}
  - {name: cuda-streamed, device: cuda, data_on_device: false}
  - {name: cuda-compile, device: cuda, mode: compile, data_on_device: true}
  - {name: cuda-graph, device: cuda, mode: graph, data_on_device: true}
  - {name: cuda-graph-streamed, device: cuda, mode: graph, data_on_device: false}
compare:
  - {baseline: eager, candidate: compile}
  - {baseline: eager, candidate: cuda}
  - {baseline: cuda, candidate: cuda-streamed}
  - {baseline: cuda, candidate: cuda-compile}
  - {baseline: cuda, candidate: cuda-graph}
  - {baseline: cuda-graph, candidate: cuda-graph-streamed}
