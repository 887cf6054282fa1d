# A suite's `hosts: {gcp-a100: ...}` overrides any of these. It, or the command line, has to name a `project`.
machine: a2-highgpu-1g  # One A100 with 40 GB, and 12 vCPUs.
gpu: A100  # Nothing is rented if this machine has a GPU of that name.
price_per_hour: 3.67  # Google's list price on demand in us-central1, in dollars. Check it.
zones: [us-central1-a, us-central1-b, us-central1-c, us-central1-f]
image_family: ubuntu-accelerator-2404-amd64-with-nvidia-580
image_project: ubuntu-os-accelerator-images
