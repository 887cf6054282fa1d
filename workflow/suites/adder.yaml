# A transformer of 311 weights, whose step is nearly all overhead.
title: How much of a tiny model's step is the framework?
budget: 4m
gpu_budget: auto
fewer_threads: true
workloads:
  - name: adder
arms:
  - {name: eager}
  - {name: eager-scalar, params: {sampler: scalar}}
  - {name: compile, mode: compile}
  - {name: native, mode: native, train_steps: 500000}  # This is its whole training schedule.
  - {name: cuda, device: cuda}
  - {name: cuda-scalar, device: cuda, params: {sampler: scalar}}
  - {name: cuda-compile, device: cuda, mode: compile}
  - {name: cuda-graph, device: cuda, mode: graph}
  - {name: cuda-compile-graph, device: cuda, mode: compile+graph}
compare:
  - {baseline: eager, candidate: eager-scalar}
  - {baseline: eager, candidate: compile}
  - {baseline: eager, candidate: native}
  - {baseline: eager, candidate: cuda}
  - {baseline: cuda, candidate: cuda-scalar}
  - {baseline: cuda, candidate: cuda-compile}
  - {baseline: cuda, candidate: cuda-graph}
  - {baseline: cuda, candidate: cuda-compile-graph}
  - {baseline: cuda-compile-graph, candidate: native}
projections:
  - {workload: adder, items: 256M}  # 500,000 steps of 512 sums
