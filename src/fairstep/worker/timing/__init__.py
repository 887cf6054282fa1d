"""The step loop, and the devices, graphs and compilation that it times."""
