from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import NEITHER, Judgement, rule
from fairstep.stats.intervals import FEWEST_ROUNDS

_REPEAT = "Repeat the training three times or more, and import the times as one CSV file with a `run` column."
_REPEAT_BY_FORMAT = {
    "Snakemake benchmark": 'Have Snakemake repeat the job, with `benchmark: repeat("FILE", 3)` or more.',
    "hyperfine": "Give hyperfine `--runs 3` or more.",
    "pyperf": "Give pyperf `--processes 3` or more.",
}


@rule("independent-trials", "arm", NEITHER, "the times come from several processes", needs_turns=False)
def independent_trials(measurement: Measurement) -> Judgement | None:
    """A variant's interval rests on several separate processes.

    Whatever makes one process a little faster or slower affects all of its steps, so Fairstep never treats steps as
    independent samples. With fewer than three processes there is no interval, and the rule warns.
    """
    if (count := measurement.timing.series.round_count) >= FEWEST_ROUNDS:
        return Judgement("pass", f"It was timed in {count} separate processes.")
    processes = "one process" if count == 1 else f"{count} processes"
    evidence = f"It was timed in only {processes}, which is too few to say how precise its time is."
    if (attempt := measurement.log.attempt) and attempt.method.stopped_by == "no_rival":
        return None  # That nothing could be compared is the answer.
    if measurement.capabilities.takes_turns:
        return Judgement("warn", evidence, "Raise `budget` in the suite file.")
    return Judgement("warn", evidence, _REPEAT_BY_FORMAT.get(measurement.origin.format, _REPEAT))
