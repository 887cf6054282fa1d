title: "After: a threaded BLAS, and no loop"
budget: 45s
runtime: native
workloads: [{name: microgpt, params: {width: 128, context: 64}}]
arms:
  - {name: tuned, env: cpu-openblas}
  - {name: distro, env: cpu-openblas}
  - {name: one-core, env: cpu-openblas, threads: 1}
