# A character GPT from 108,481 to 3,192,897 weights. Three sizes are also trained, and evaluated on one backend.
title: At what size does the winner change for a small GPT?
budget: 75s
gpu_budget: auto
fewer_threads: true
workloads:
  - {name: microgpt, params: {width: 64, layers: 2, context: 8}}
  - {name: microgpt, params: {width: 64, layers: 2, context: 32}, train_steps: 1000}
  - {name: microgpt, params: {width: 64, layers: 2, context: 64}}
  - {name: microgpt, params: {width: 64, layers: 2, context: 128}, train_steps: 1000}
  - {name: microgpt, params: {width: 64, layers: 2, context: 256}}
  - {name: microgpt, params: {width: [64, 128], layers: 4, context: 128}}
  - {name: microgpt, params: {width: 256, layers: 4, context: 128}, train_steps: 1000}
arms:
  - {name: openblas, env: cpu-openblas}
  - {name: openblas-1-thread, env: cpu-openblas, threads: 1}
  - {name: mkl, env: cpu-onednn}
  - {name: cuda, device: cuda}
  - {name: mps, device: mps, platforms: [osx-arm64]}
