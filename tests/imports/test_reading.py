"""How formats are found."""

import pytest
from made_up import audited

from fairstep.imports import formats


def test_a_new_format_is_one_file(add_example, fairstep, write, tmp_path):
    add_example("A log format", formats)
    log = write("train.log", "".join(f"tick {step} lasted 2500 us\n" for step in range(1, 40)))
    status, _, errors = fairstep("import", log, "--out", tmp_path / "out")
    assert status == 0, errors
    (measurement,) = audited(tmp_path / "out").measurements
    assert measurement.origin.format == "tick"
    assert measurement.timing.step_ms.value == pytest.approx(2.5)
