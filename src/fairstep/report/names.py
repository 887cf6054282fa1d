"""What the report calls each arm and case, and the colour that an arm keeps throughout."""

from collections import Counter

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.sweeps import Sweep
from fairstep.audit.results import Results
from fairstep.records.run import CaseLog, Run
from fairstep.report.formats import case_name, settings

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#000000")


class Names:
    """A host or a suite is named only where the report holds more than one."""

    def __init__(self, results: Results) -> None:
        self.several_hosts = len({run.host for run in results.runs}) > 1
        self._repeats = Counter((run.host, case_name(log.case)) for run in results.runs for log in run.cases)
        self._numbers = {m: number for number, m in enumerate(results.measurements, 1)}
        self._order = list(dict.fromkeys(m.label for m in results.measurements if m.ok))

    def arm(self, measurement: Measurement) -> str:
        return measurement.label if self.several_hosts else measurement.arm.name

    def anchor(self, measurement: Measurement) -> str:
        """Where the report says which files its figures come from."""
        return f"source-{self._numbers[measurement]}"

    def workload(self, run: Run, log: CaseLog) -> str:
        name = case_name(log.case)
        return f"{name}, suite {run.manifest.suite}" if self._repeats[run.host, name] > 1 else name

    def case(self, run: Run, log: CaseLog) -> str:
        return self.workload(run, log) + (f" on {run.host}" if self.several_hosts else "")

    def sweep(self, sweep: Sweep) -> str:
        fixed = f" ({settings(sweep.fixed)})" if sweep.fixed else ""
        return f"{sweep.workload}{fixed}{', evaluation only,' * (sweep.task == 'eval')} by {sweep.parameter}"

    def colour(self, measurement: Measurement) -> str:
        if measurement.label not in self._order:
            return "#b8bec6"
        return COLOURS[self._order.index(measurement.label) % len(COLOURS)]
