title: Which optimizer first reaches a validation loss of 1.9?
budget: 90s
workloads:
  - name: shakespeare
    file: shakespeare.py
    prepare: shakespeare.py:fetch
    params: {text: tinyshakespeare.txt}
    target: {metric: val_loss, below: 1.9, every: 25, max_steps: 2000, seeds: 8}
arms:
  - {name: adamw, params: {optimizer: adamw}, grid: {params: {lr: [0.001, 0.003, 0.01, 0.03]}}}
  - {name: sgd, params: {optimizer: sgd}, grid: {params: {lr: [0.1, 0.3, 1, 3]}}}
  - {name: muon, params: {optimizer: muon}, grid: {params: {lr: [0.001, 0.003, 0.01, 0.03]}}}
