title: How should this CNN be trained?
budget: 4m
workloads:
  - name: cnn
    file: cnn.py:build
    prepare: shapes.py:draw
    files: [data/]
arms:
  - {name: mkl, env: cpu-onednn}
  - {name: openblas, env: cpu-openblas}
  - {name: channels-last, env: cpu-onednn, params: {channels_last: true}}
  - {name: cuda, device: cuda}
projections:
  - {workload: cnn, items: 50M}
hosts:
  laptop: {price_per_hour: 0.10}
