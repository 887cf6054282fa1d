# Matrix products, memory, launches and a GPT-2 step. Its tables are also written to microbench/ beside the report.
# On Colab or Kaggle: fairstep run --suite microbench --env host --host colab
title: What can this hardware do at best?
budget: 12s
workloads:
  - name: matmul
    params: {size: [256, 512, 1024, 2048, 4096]}
  - name: matmul
    params: {size: 8192}
    arms: [cuda, cuda-tf32, cuda-bf16, cuda-fp16]
  - name: matmul  # The shapes in GPT-2's step.
    params: {m: 8192, k: 768, n: [768, 2304, 3072]}
  - name: matmul
    params: {m: 8192, k: 3072, n: 768}
  - name: bandwidth
    params: {op: [copy, add, sum], mib: [1, 16, 256, 1024]}
    arms: [cpu, cuda]
  - name: launch
    arms: [cpu, cuda]
  - name: gpt2
    params: {batch: 8, context: 1024}
    arms: [cuda-fp16]
    budget: 60s
  - name: gpt2  # The full step would take a CPU minutes.
    params: {batch: 1, context: 256}
    arms: [cpu]
    budget: 60s
arms:
  - {name: cpu}
  - {name: cpu-bf16, dtype: bf16}
  - {name: cuda, device: cuda}
  - {name: cuda-tf32, device: cuda, dtype: tf32}
  - {name: cuda-bf16, device: cuda, dtype: bf16}
  - {name: cuda-fp16, device: cuda, dtype: fp16}
