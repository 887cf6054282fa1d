title: Which settings train this CNN fastest?
budget: 9m
workloads:
  - {name: cnn, file: cnn.py:build, prepare: shapes.py:draw, files: [data/]}
arms:
  - {name: cnn, tune: auto}
projections:
  - {workload: cnn, items: 50M}
