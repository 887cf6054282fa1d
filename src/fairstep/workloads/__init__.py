"""The built-in workloads, one file each. Copy one to start your own."""
