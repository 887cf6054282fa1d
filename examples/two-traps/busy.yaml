# run.sh measures this beside a shell loop, which is the second trap.
title: "Before: an unthreaded BLAS and a busy core"
budget: 15s
runtime: native
workloads: [{name: microgpt, params: {width: 128, context: 64}}]
arms:
  - {name: all-cores, env: cpu-openblas}
  - {name: one-core, env: cpu-openblas, threads: 1}
