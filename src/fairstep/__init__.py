"""Repeatable, audited comparisons of training speed."""

from fairstep.workload import Kernel, Workload

__all__ = ["Kernel", "Workload"]
__version__ = "0.1.0"
