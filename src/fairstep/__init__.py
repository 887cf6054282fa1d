"""Repeatable, audited comparisons of training speed."""

from fairstep.workload import Workload

__all__ = ["Workload"]
__version__ = "0.1.0"
