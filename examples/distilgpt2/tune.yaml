title: Which settings fine-tune DistilGPT2 fastest?
budget: 9m
workloads:
  - {name: distilgpt2, file: finetune.py:build, prepare: finetune.py:fetch}
arms:
  - {name: distilgpt2, env: cpu.yaml, tune: auto}
projections:
  - {workload: distilgpt2, items: 1M}
