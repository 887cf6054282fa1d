"""Real faults, planted in real workloads. The tests plant some, and benchmarks/planted_faults.py all."""
