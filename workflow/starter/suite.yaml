# yaml-language-server: $schema=suite.schema.json
# This file says what Fairstep measures. Run it with: fairstep run --suite suite.yaml
title: My model
budget: 60s                    # How long to measure. A larger budget gives a more precise answer.
gpu_budget: auto               # Measure for longer if a variant runs on a GPU.
fewer_threads: true            # With four cores or more, also try the first variant on fewer threads.

workloads:                     # What is trained.
  - name: mine
    file: my_model.py:build
    params: {batch: 64}        # The arguments of build(). With a list, such as [64, 256], each value is measured.
    # train_steps: 1000        # Also train each variant for this many steps, and compare what it learned.
    # target: {metric: training_loss, below: 0.5, max_steps: 2000}   # Or see which gets there first.
    # files: [data/]           # The files and folders that build() reads.
    # prepare: my_model.py:fetch   # A function that downloads your data first, since build() has no network.

arms:                          # The variants. Each is compared with the first.
  - {name: original}
  - {name: fused, params: {fused: true}}
  # - {name: gpu, device: cuda}             # On an NVIDIA GPU. For Apple silicon, write `device: mps`.
  # - {name: gpu-bf16, device: cuda, dtype: bf16}
  # - {name: compiled, mode: compile}       # With torch.compile.
  # - {name: openblas, env: cpu-openblas}   # With OpenBLAS. The default on x86 Linux is MKL.
  # - {name: main, source: "git:main"}      # Your code as it is at that branch or commit.

projections:                   # How long would this many rows take? The report always gives one epoch too.
  - {workload: mine, items: 100M}

# secrets: [HF_TOKEN]          # Variables of your shell that are passed on and never stored.
#                              # Everything else in this file is stored with the results.

# hosts:
#   laptop: {price_per_hour: 0.05}   # Adds a cost to the projections. `laptop` stands for this machine.
#   lab: {ssh: me@lab}               # To measure there: fairstep run --suite suite.yaml --host lab
