"""Real faults, planted in real workloads. The tests plant some, and benchmarks/audit/planted_faults.py all."""
