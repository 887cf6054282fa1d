# PyTorch with oneDNN and MKL. In fp32 the matrix products go to MKL.
# Python and torch are held at versions that cpu-openblas and cuda can have too.
name: cpu-onednn
channels: [conda-forge]
dependencies:
  - python=3.13
  - pytorch=2.10.0=cpu_mkl*
  - libblas=*=*mkl
  - numpy
  - psutil
  - threadpoolctl
  - cxx-compiler  # For `mode: compile` and `mode: native`.
