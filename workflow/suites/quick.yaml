# Every profile measures this suite by default. It has two small models, which take about half a minute each on a CPU.
title: What trains small transformers fastest here?
budget: 30s
gpu_budget: auto
fewer_threads: true
workloads:
  - name: microgpt
    params: {width: 64, layers: 2, context: 32}
  - name: adder
arms:
  - {name: mkl, env: cpu-onednn}
  - {name: openblas, env: cpu-openblas}
  - {name: cuda, env: cuda, device: cuda}
  - {name: mps, device: mps, platforms: [osx-arm64]}
  - {name: openblas-1-thread, threads: 1, platforms: [linux-aarch64, osx-64]}  # These have no MKL to compare with.
projections:
  - {workload: microgpt, items: 10M}
  - {workload: adder, items: 256M}  # Its whole training schedule is 500,000 steps of 512 sums
