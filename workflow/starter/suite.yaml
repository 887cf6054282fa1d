# yaml-language-server: $schema=suite.schema.json
# Measure with: fairstep run --suite suite.yaml
title: My model
budget: 60s                    # wall time for each case; more gives tighter intervals
gpu_budget: auto               # a case with a GPU needs longer
fewer_threads: true            # from four cores, also try the first CPU arm with fewer threads

workloads:                     # what is computed
  - name: mine
    file: my_model.py:build
    params: {batch: 64}        # build()'s arguments; a list, such as [64, 256], is a sweep
    # files: [data/]           # whatever build() reads
    # prepare: my_model.py:fetch   # downloads, once on each host; trials have no network

arms:                          # how; each is compared with the first
  - {name: mkl, env: cpu-onednn}
  - {name: openblas, env: cpu-openblas}
  - {name: cuda, env: cuda, device: cuda}   # skipped where there is no GPU
  - {name: mps, device: mps, platforms: [osx-arm64]}   # Apple silicon, which has no MKL
  - {name: openblas-1-thread, threads: 1, platforms: [linux-aarch64, osx-64]}
  # - {name: compiled, mode: compile}
  # - {name: cuda-bf16, device: cuda, dtype: bf16}
  # - {name: before, source: "git:main"}    # the workload as that commit has it

# secrets: [HF_TOKEN]          # passed on from your shell and never stored; the rest of this file is published

projections:                   # one epoch is projected unasked
  - {workload: mine, items: 100M}

# hosts:
#   laptop: {price_per_hour: 0.05}   # adds a cost to the projections
#   lab: {ssh: me@lab}               # fairstep run --suite suite.yaml --host lab
