"""What Snakemake's own command line asks of Fairstep."""

import pytest

from fairstep.planning.request import request_from_snakemake


@pytest.mark.parametrize(
    ("flags", "purpose"),
    [
        ("", "run"),
        ("-n", "look"),
        ("--report jobs.html", "look"),
        ("--report jobs.html --report-after-run", "run"),
        ("--report jobs.html --report-after-run -n", "look"),
    ],
)
def test_an_invocation_only_looks_if_snakemake_runs_no_job(monkeypatch, flags, purpose):
    monkeypatch.setenv("FAIRSTEP_REQUEST", "")
    assert request_from_snakemake({}, f"snakemake --profile laptop {flags}".split()).purpose == purpose
