# Each device gets the same budget to find its fastest settings. The report has the ratio before that and after it.
title: How does the best CPU set-up compare with the best GPU set-up?
budget: 15m
gpu_budget: auto
workloads:
  - name: microgpt
    params: {width: 64, layers: 2, context: 32}
  - name: encoder
    params: {size: 5m}
arms:
  - {name: cpu, tune: auto}
  - {name: gpu, device: cuda, tune: auto}
projections:
  - {workload: microgpt, items: 1B}
  - {workload: encoder, items: 3B}
