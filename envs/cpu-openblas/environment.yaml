# PyTorch with OpenBLAS, threaded by the same OpenMP runtime as torch so that two pools do not compete.
name: cpu-openblas
channels: [conda-forge]
dependencies:
  - python=3.13
  - pytorch=2.10.0=cpu_generic*
  - libblas=*=*openblas
  - libopenblas=*=*openmp*
  - numpy
  - psutil
  - threadpoolctl
  - cxx-compiler  # For `mode: compile` and `mode: native`.
