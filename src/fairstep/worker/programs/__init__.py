"""What a trial can run. Each file is one kind of program, and is found by being here."""

from fairstep.registries import import_all


def import_programs() -> None:
    """They import torch."""
    import_all(__name__)
