title: Which optimizer first reaches a validation loss of 1.9?
budget: 60s
workloads:
  - name: shakespeare
    file: shakespeare.py
    prepare: shakespeare.py:fetch
    params: {text: tinyshakespeare.txt}
    target: {metric: val_loss, below: 1.9, every: 25, max_steps: 1200, seeds: 6}
arms:
  - {name: adamw, params: {optimizer: adamw}, grid: {params: {lr: [0.002, 0.005, 0.015]}}}
  - {name: sgd, params: {optimizer: sgd}, grid: {params: {lr: [0.15, 0.4, 1]}}}
  - {name: muon, params: {optimizer: muon}, grid: {params: {lr: [0.002, 0.005, 0.015]}}}
