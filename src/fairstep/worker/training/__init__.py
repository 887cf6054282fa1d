"""How a workload's parts become one step: its batches, its optimizers, its precision and its random numbers."""
