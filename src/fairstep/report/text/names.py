"""What the report calls each arm and case."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from fairstep.analysis.answers.sweeps import Sweep
from fairstep.analysis.machines import device_name, machine_names
from fairstep.analysis.measurements import Measurement
from fairstep.audit.results import Results
from fairstep.records.run import CaseLog, Run
from fairstep.report.formats import case_name, clipped, isolated, listing, one_line, settings


class Names:
    """A host or a suite is named only where the report holds more than one."""

    def __init__(self, results: Results, longest: int | None = None) -> None:
        """Beyond `longest` letters a name is clipped, unless two would then look alike."""
        self.several_hosts = len({run.host for run in results.runs}) > 1
        self._machines = machine_names(results.runs)
        self._cases = {log: case_name(log.case) for run in results.runs for log in run.cases}
        self._repeats = Counter((run.host, self._cases[log]) for run in results.runs for log in run.cases)
        self._numbers = {m: number for number, m in enumerate(results.measurements, 1)}
        self._retuned = {m for m, search in results.searches.items() if search.start not in (m, None)}
        self._short: dict[str, str] = {}
        if longest:
            self._short |= _shortened((m.arm.name for m in results.measurements), longest)
            self._short |= _shortened(self._machines.values(), 2 * longest)
            self._short |= _shortened((m.place for m in results.measurements if m.place), longest)
            self._short |= _shortened(self._cases.values(), 2 * longest)

    def host(self, run: Run) -> str:
        """Its hardware, where that is known."""
        return self._shown(self._machines[run.host])

    def arm(self, measurement: Measurement) -> str:
        """For a table or a legend."""
        return self._placed(self._shown(measurement.arm.name) + self._stage(measurement), measurement.place)

    def said(self, measurement: Measurement, located: bool = False, as_in_the_suite: bool = False) -> str:
        """For a sentence. It is `located` on its hardware where asked, and wherever there are several hosts."""
        name = self._shown(measurement.arm.name) + ("" if as_in_the_suite else self._stage(measurement))
        place = measurement.place or (device_name(measurement) if located else None)
        return self._placed(f"“{name}”" if measurement.needs_quotes else name, place)

    def some(self, arms: Sequence[Measurement], most: int = 4) -> str:
        """Their names, or if those are too many, their number."""
        names = list(dict.fromkeys(map(self.said, arms)))
        return listing(names) if len(names) <= most else f"{len(names):,} variants"

    def anchor(self, measurement: Measurement) -> str:
        """Where the report says which files its figures come from."""
        return f"source-{self._numbers[measurement]}"

    def workload(self, run: Run, log: CaseLog) -> str:
        name = self._shown(self._cases[log])
        return f"{name}, suite {run.manifest.suite}" if self.is_repeated(run, log) else name

    def workloads(self, measurements: Sequence[Measurement]) -> list[str]:
        """Two that would look alike are told apart by their hosts."""
        uses = Counter(titles := [self.workload(m.run, m.log) for m in measurements])
        return [title if uses[title] == 1 else self.case_of(m) for title, m in zip(titles, measurements, strict=True)]

    def is_repeated(self, run: Run, log: CaseLog) -> bool:
        """Whether its host ran it in another suite too."""
        return self._repeats[run.host, self._cases[log]] > 1

    def case(self, run: Run, log: CaseLog) -> str:
        return self.workload(run, log) + (f" on {self.host(run)}" if self.several_hosts else "")

    def case_of(self, measurement: Measurement) -> str:
        return self.case(measurement.run, measurement.log)

    def search(self, chosen: Measurement) -> str:
        return ": ".join(dict.fromkeys([self.case_of(chosen), self.said(chosen, as_in_the_suite=True)]))

    def sweep(self, sweep: Sweep) -> str:
        name = isolated(sweep.workload) + (f" ({settings(sweep.fixed)})" if sweep.fixed else "")
        return f"{name}{', evaluation only,' if sweep.task == 'eval' else ''} by {isolated(sweep.parameter)}"

    def _stage(self, measurement: Measurement) -> str:
        return " after tuning" if measurement in self._retuned else ""

    def _placed(self, name: str, place: str | None) -> str:
        return f"{name} on {self._shown(place)}" if place else name

    def _shown(self, name: str) -> str:
        return isolated(self._short.get(name, name))


def timed_thing(measurements: Iterable[Measurement]) -> str:
    """What their times are those of: a step, a job or a call. Where that varies, just "time"."""
    things = set(map(_timed_thing, measurements))
    return "time" if len(things) > 1 else next(iter(things), "step")


def verb_of(m: Measurement) -> str:
    """What it does faster or slower, in the plural."""
    if not m.capabilities.has_model or _timed_thing(m) != "step":
        return "run"
    return "train" if m.log.case.task == "train" else "evaluate"


def version_of(m: Measurement) -> str:
    """Which code it ran, for a comparison in which some side has a `source`."""
    arm, own = m.arm, m.run.manifest.working_copies.get(m.log.case.workload)
    if arm.source and arm.commit:
        reference, commit = isolated(arm.source.partition(":")[2].strip()), f"commit {one_line(arm.commit[:7])}"
        return commit if arm.commit.startswith(reference) else f"`{reference}` at {commit.removeprefix('commit ')}"
    if arm.source:
        return f"the code in `{isolated(arm.source)}`"
    if own is None:
        return "the working copy"
    commit = f"commit {one_line(own.commit[:7])}"
    return f"the edited working copy of {commit}" if own.is_modified else commit


def suite_file(m: Measurement) -> str:
    """By its name, where the command that repeats the run has that."""
    named = re.search(r"--suite (?:[\w./-]*/)?([\w.-]+\.ya?ml)( |$)", m.run.manifest.command)
    return named[1] if named else "the suite file"


def _timed_thing(m: Measurement) -> str:
    if m.capabilities.takes_turns:
        return "step"
    if m.origin.unit == "epochs":
        return "whole epoch"
    return m.origin.timed if m.origin.timed in ("job", "call") else "step"


def _shortened(names: Iterable[str], longest: int) -> dict[str, str]:
    short = {name: clipped(name, longest) for name in names}
    uses = Counter(short.values())
    return {name: text for name, text in short.items() if uses[text] == 1}
