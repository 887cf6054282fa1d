title: "Before: an unthreaded BLAS and a busy core"
budget: 15s
runtime: native  # No image to build.
workloads: [{name: microgpt, params: {width: 128, context: 64}}]
arms:
  - {name: distro, env: netlib/environment.yaml}  # The first trap.
  - {name: tuned, env: cpu-openblas}
