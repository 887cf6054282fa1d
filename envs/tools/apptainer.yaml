# Fetched on Linux hosts that have no working Apptainer.
name: apptainer
channels: [conda-forge]
dependencies:
  - apptainer>=1.4
