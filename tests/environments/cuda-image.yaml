# Builds the `cuda` image from its lock and runs a CPU arm in it, beside one from the usual image. It needs no GPU.
# fairstep run --suite tests/environments/cuda-image.yaml
budget: 30s
runtime: apptainer
workloads: [microgpt]
arms:
  - {name: usual, env: cpu-onednn}
  - {name: large, env: cuda}
