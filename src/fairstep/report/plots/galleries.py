"""Which plots each section has. Only those that will be shown are drawn."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from fairstep.analysis.answers.sweeps import Sweep
from fairstep.analysis.measurements import Measurement
from fairstep.analysis.roofline import Roofline
from fairstep.analysis.searches.tunings import Search
from fairstep.audit.results import Claim
from fairstep.records.run import Run
from fairstep.report.abridging import PANELS, Abridged, Entry, Limits, abridged
from fairstep.report.answers.wording import Wording
from fairstep.report.formats import isolated, listing
from fairstep.report.plots.canvas import Plot, Styled
from fairstep.report.plots.cases import has_losses, loss_plots, trace_plots
from fairstep.report.plots.roofline import roofline_plot
from fairstep.report.plots.scaling import break_even_plot, sweep_plots, threads_plot
from fairstep.report.plots.styles import Styles
from fairstep.report.plots.targets import target_plots
from fairstep.report.plots.telemetry import telemetry_plots
from fairstep.report.plots.tunings import search_plot
from fairstep.stats.groups import grouped

Subject = TypeVar("Subject")
_MOST_LINES = 10
_RUNS = Limits(shown=6, whole=3, printed=2)
_MOST_CASES = 10


@dataclass(frozen=True)
class Panel:
    """Plots of one subject, which share a legend."""

    title: str
    arms: list[Measurement]
    plots: list[Plot]
    notes: list[str] = field(default_factory=list)


Gallery = Abridged[Panel]


class Painter:
    def __init__(self, wording: Wording, styles: Styles) -> None:
        self._wording, self._styles = wording, styles
        self._results, self._lookup, self._names = wording.results, wording.lookup, wording.names
        self._doubted = {finding.log for finding in self._results.findings if finding.failed}
        cases = dict.fromkeys(m.log for m in self._results.rooflines)
        self.roofline_numbers = {log: number for number, log in enumerate(cases, 1)}

    def galleries(self) -> dict[str, Gallery]:
        results = self._results
        cases = [self._styled(arms) for arms in self._lookup.ran.values() if arms and arms[0].capabilities.has_model]
        traced = [
            arms for arms in cases if any(m.capabilities.takes_turns or m.timing.timed_steps > 1 for m, _ in arms)
        ]
        sweeps = [
            part for sweep in results.sweeps for part in _legible(sweep) if len(part.values) > 2 or part.crossovers
        ]
        fair = [claim for claim in results.claims if claim.comparison.paired and claim.verdict != "unfair"]
        watched = [run for run in results.runs if any(log.telemetry for log in run.cases)]
        raced = grouped((m for m in results.measurements if m.to_target), lambda m: m.log)
        return {
            "target": _gallery(raced.values(), self._target),
            "tuning": _gallery(results.searches_that_ran, self._search),
            "sweep": _gallery(sweeps, self._sweep, lambda sweep: bool(sweep.crossovers)),
            "break-even": _gallery(_by_case(claim for claim in fair if claim.break_even), self._break_even),
            "threads": _gallery(_by_case(c for c in fair if c.comparison.differs == ["threads"]), self._threads),
            "warm-up": _gallery(traced, lambda arms: self._case(arms, trace_plots(arms)), self._is_doubted),
            "loss": _gallery(filter(has_losses, cases), lambda a: self._case(a, loss_plots(a)), self._is_doubted),
            "telemetry": _gallery(watched, self._telemetry, lambda r: not self._doubted.isdisjoint(r.cases), _RUNS),
            "roofline": _gallery(self._under_one_roof(), self._roofline),
        }

    def _styled(self, arms: Iterable[Measurement]) -> Styled:
        return [(m, self._styles(m)) for m in arms]

    def _is_doubted(self, arms: Styled) -> bool:
        return arms[0][0].log in self._doubted

    def _case(self, arms: Styled, plots: list[Plot]) -> Panel:
        return Panel(self._names.case_of(arms[0][0]), [m for m, _ in arms], plots)

    def _search(self, search: Search) -> Panel:
        arms = [m for m in dict.fromkeys([search.start, search.chosen]) if m and m.ok]
        return Panel(self._names.search(search.chosen), arms, [search_plot(search, self._styles)])

    def _target(self, arms: list[Measurement]) -> Panel:
        assert arms[0].log.target
        claims = (claim for claim in self._results.target_claims if claim.verdict != "unfair")
        own = [claim for claim in claims if set(claim.comparison.sides) <= set(arms)][:_MOST_LINES]
        panel = self._case(series := self._styled(arms), target_plots(series, arms[0].log.target, own, self._styles))
        baselines = list(dict.fromkeys(self._names.arm(claim.comparison.baseline) for claim in own))
        return replace(panel, notes=[f"The baseline is {baselines[0]}."] if len(baselines) == 1 else [])

    def _sweep(self, sweep: Sweep) -> Panel:
        arms = self._one_each(m for points in sweep.arms.values() for m in points.values())
        baselines = dict.fromkeys(self._names.arm(c.baseline) for own in sweep.pairs.values() for c in own.values())
        opening = "The baseline is" if len(baselines) == 1 else "The baselines are"
        notes = [f"{opening} {listing(list(baselines))}."] if baselines else []
        for label, points in sweep.arms.items():
            m = next(iter(points.values()))
            if m.capabilities.has_model and (growth := sweep.growth(label)):
                power = f"{isolated(sweep.parameter)} to the power {growth[0]:.2f} ± {growth[1]:.2f}"
                notes.append(f"The step time of {self._names.arm(m)} grows in proportion to {power}.")
        return Panel(self._names.sweep(sweep), arms, sweep_plots(sweep, self._styles), notes)

    def _break_even(self, claims: list[Claim]) -> Panel:
        notes = list(map(self._wording.break_even, claims))
        return replace(self._among(claims, break_even_plot(claims, self._styles)), notes=notes)

    def _threads(self, claims: list[Claim]) -> Panel:
        rate = self._results.kernels.get(claims[0].comparison.baseline)
        share = rate.of_ceiling.value if rate and rate.of_ceiling else None
        return self._among(claims, threads_plot([claim.comparison for claim in claims], share, self._styles))

    def _among(self, claims: list[Claim], plot: Plot) -> Panel:
        return self._case(self._styled(dict.fromkeys(m for claim in claims for m in claim.comparison.sides)), [plot])

    def _telemetry(self, run: Run) -> Panel:
        arms = [m for log in run.cases for m in self._lookup.ran[log]]
        plots, unknown = telemetry_plots(run, self._styled(arms))
        samples = [sample for log in run.cases for sample in log.telemetry]
        governors = sorted({sample.governor for sample in samples if sample.governor})
        notes = [f"The CPU frequency governor was set to {listing(governors)}."] if governors else []
        if not governors:
            unknown.append("the CPU frequency governor")
        if all(m not in self._results.powers for m in arms):
            unknown.append("the energy used")
        if any(sample.on_battery for sample in samples):
            notes.append("The machine ran on battery power.")
        if unknown:
            notes.append(f"The machine did not report the following: {listing(unknown)}.")
        title = self._names.host(run)
        if sum(other.host == run.host for other in self._results.runs) > 1:
            title += f", suite {isolated(run.manifest.suite)}"
        return Panel(title, self._one_each(m for m in arms if m.execution.ready.device), plots, notes)

    def _under_one_roof(self) -> list[list[Roofline]]:
        rooflines, found = self._results.rooflines, []
        for arms in grouped(rooflines, lambda m: (m.run.host, m.arm.device, m.arm.dtype)).values():
            cases = list(grouped(arms, lambda m: m.log).values())
            for start in range(0, len(cases), _MOST_CASES):
                found.append([rooflines[m] for case in cases[start : start + _MOST_CASES] for m in case])
        return found

    def _roofline(self, rooflines: list[Roofline]) -> Panel:
        arms = [roofline.measurement for roofline in rooflines]
        device = "CPU" if arms[0].arm.device == "cpu" else "GPU"
        title = f"{self._names.host(arms[0].run)} ({device}, {arms[0].arm.dtype})"
        return Panel(title, self._one_each(arms), [roofline_plot(rooflines, self.roofline_numbers, self._styles)])

    def _one_each(self, measurements: Iterable[Measurement]) -> list[Measurement]:
        """An arm that failed a check anywhere is marked for it."""
        arms: dict[str, Measurement] = {}
        for m in measurements:
            if m.label not in arms or m in self._results.unsound:
                arms[m.label] = m
        return list(arms.values())


def _gallery(
    subjects: Iterable[Subject],
    draw: Callable[[Subject], Panel],
    urgent: Callable[[Subject], bool] = lambda _: False,
    limits: Limits = PANELS,
) -> Gallery:
    chosen = abridged(subjects, urgent=urgent, limits=limits)
    panels = [Entry(draw(entry.item), entry.printed) for entry in chosen.entries]
    return Abridged([panels], chosen.total, chosen.shown, chosen.printed)


def _by_case(claims: Iterable[Claim]) -> list[list[Claim]]:
    return list(grouped(claims, lambda claim: claim.comparison.baseline.log).values())


def _legible(sweep: Sweep) -> Sequence[Sweep]:
    """One with too many lines is drawn host by host."""
    if len(sweep.arms) <= _MOST_LINES:
        return [sweep]
    hosts = {label: next(iter(points.values())).run.host for label, points in sweep.arms.items()}
    parts = {host: replace(sweep, arms={}, pairs={}) for host in hosts.values()}
    for label, points in sweep.arms.items():
        parts[hosts[label]].arms[label] = points
    for (baseline, candidate), comparisons in sweep.pairs.items():
        if candidate in hosts and hosts.get(baseline) == hosts[candidate]:
            parts[hosts[candidate]].pairs[baseline, candidate] = comparisons
    return list(parts.values())
