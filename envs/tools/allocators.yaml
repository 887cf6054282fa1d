# The memory allocators that `tune: auto` tries in place of glibc's.
name: allocators
channels: [conda-forge]
dependencies:
  - libjemalloc
  - gperftools
  - mimalloc
