from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import NEITHER, Judgement, rule
from fairstep.stats.intervals import FEWEST_ROUNDS

_REPEAT = "Import three runs or more, as one CSV file with a `run` column."
_REPEAT_BY_FORMAT = {
    "Snakemake benchmark": 'Have Snakemake repeat the job, with `benchmark: repeat("FILE", 3)` or more.',
    "hyperfine": "Give hyperfine `--runs 3` or more.",
    "pyperf": "Give pyperf `--processes 3` or more.",
}


@rule("independent-trials", "arm", NEITHER, needs_turns=False)
def independent_trials(measurement: Measurement) -> Judgement | None:
    """Its interval rests on several processes.

    The steps of one process share its luck, and are never taken for samples. With fewer than three trials there is no
    interval, and this warns.
    """
    if (count := measurement.timing.series.round_count) >= FEWEST_ROUNDS:
        return Judgement("pass", f"Its figures rest on {count} trials.")
    processes = "one process" if count == 1 else f"{count} processes"
    evidence = f"All its times are from {processes}, so it has no interval."
    if measurement.capabilities.takes_turns:
        return Judgement("warn", evidence, "Raise the suite's `budget`.")
    return Judgement("warn", evidence, _REPEAT_BY_FORMAT.get(measurement.origin.format, _REPEAT))
