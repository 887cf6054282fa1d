# Transformers from 311 weights to five million.
title: What trains transformers fastest here, from tiny to large?
budget: 3m
gpu_budget: auto
fewer_threads: true
workloads:
  - name: adder
  - name: microgpt
    params: {width: 64, layers: 2, context: [32, 128]}
  - name: microgpt
    params: {width: 256, layers: 4, context: 128}
  - name: encoder
    params: {size: 5m}
arms:
  - {name: mkl, env: cpu-onednn}
  - {name: openblas, env: cpu-openblas}
  - {name: cuda, env: cuda, device: cuda}
  - {name: mps, device: mps, platforms: [osx-arm64]}
  - {name: openblas-1-thread, threads: 1, platforms: [linux-aarch64, osx-64]}  # These have no MKL to compare with.
projections:
  - {workload: adder, items: 256M}  # Its whole training schedule is 500,000 steps of 512 sums
  - {workload: microgpt, items: 10M}
  - {workload: encoder, items: 3029577143}
