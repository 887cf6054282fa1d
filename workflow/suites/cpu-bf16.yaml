# Transformer encoders on a CPU: precision, threads, the BLAS behind torch and numpy, and what an epoch would take.
title: What do bf16 and more threads give on this CPU?
budget: 90s
gpu_budget: auto
fewer_threads: true
workloads:
  - name: matmul
    params: {m: 8192, k: 2048, n: 2048, library: [torch, numpy]}
    arms: [fp32, fp32-1-thread, fp32-half, fp32-smt]
    budget: 40s
  - name: encoder
    params: {size: 5m}
  - name: encoder
    params: {size: 21m}
    arms: [fp32, bf16, cuda-bf16]
  - name: encoder
    params: {size: [5m, 21m]}
    task: eval
    arms: [fp32, bf16, cuda-bf16]
    budget: 40s
arms:
  - {name: fp32}
  - {name: fp32-1-thread, threads: 1}
  - {name: fp32-half, threads: half}
  - {name: fp32-smt, threads: smt}
  - {name: bf16, dtype: bf16}
  - {name: bf16-half, dtype: bf16, threads: half}
  - {name: bf16-smt, dtype: bf16, threads: smt}
  - {name: cuda-bf16, device: cuda, dtype: bf16}
compare:  # Each pair differs in one setting.
  - {baseline: fp32, candidate: bf16}
  - {baseline: fp32, candidate: fp32-1-thread}
  - {baseline: fp32, candidate: fp32-half}
  - {baseline: fp32, candidate: fp32-smt}
  - {baseline: bf16, candidate: bf16-half}
  - {baseline: bf16, candidate: bf16-smt}
  - {baseline: bf16, candidate: cuda-bf16}
  - {baseline: fp32, candidate: cuda-bf16}  # For a CPU without bf16.
projections:
  - {workload: encoder, items: 3029577143}
