# Every profile's default: two small models, about a minute each.
title: Which library trains small transformers faster here?
budget: 65s
workloads:
  - name: microgpt
    params: {width: 64, layers: 2, context: 32}
  - name: adder
arms:
  - {name: mkl, env: cpu-onednn}
  - {name: openblas, env: cpu-openblas}
  - {name: cuda, env: cuda, device: cuda}
projections:
  - {workload: microgpt, items: 10M}
  - {workload: adder, items: 256M}  # its whole schedule: 500,000 steps of 512 sums
