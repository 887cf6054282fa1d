# PyTorch with CUDA 12.9, and MKL for what stays on the CPU.
name: cuda
channels: [conda-forge]
dependencies:
  - python=3.13
  - pytorch=2.10.0=cuda129_mkl*
  - libblas=*=*mkl
  - numpy
  - psutil
  - threadpoolctl
  - cxx-compiler  # For `mode: compile` and `mode: native`.
  - cuda-cudart-dev  # Triton builds its launchers against cuda.h.
