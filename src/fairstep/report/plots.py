"""The plots of one case, as SVG. Users' text stays out of them: the page draws the legend."""

import base64
import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.parity import loss_gaps, tolerance
from fairstep.records.model import Phase
from fairstep.records.run import Trial

_POINTS = 160
_SMALLEST_GAP = 1e-9
_GREY = "#5b6470"
# With these an arm can still be followed in grey print, and where its line lies on another's.
_DASHES = ("-", (0, (4, 2)), (0, (1, 1.5)), (0, (6, 2, 1, 2)))
_MARKERS = "os^DvPX"

Series = Sequence[tuple[Measurement, str]]


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    uri: str


def case_plots(series: Series) -> list[Plot]:
    """`series` pairs each arm that ran with its colour."""
    drawings: list[tuple[str, str, Callable[[Axes, Series], None]]] = [
        ("Warm-up", "The first trial. Each line is pale until its steps begin to count.", _warmup),
        (
            "Rounds",
            "One point per trial. Drift that moves the arms together cancels in their ratio.",
            _rounds,
        ),
        ("Loss", "The first trial, averaged over neighbouring steps.", _loss),
    ]
    if len(series) > 1 and all(m.check for m, _ in series):
        caption = "The relative gap to the first arm's loss. It must stay out of the shaded area."
        drawings.append(("Loss parity", caption, _parity))
    return [Plot(title, caption, _render(draw, series)) for title, caption, draw in drawings]


def _render(draw: Callable[[Axes, Series], None], series: Series) -> str:
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update({"font.size": 8, "svg.hashsalt": "fairstep", "lines.linewidth": 1.3})
        figure = Figure(figsize=(3.7, 1.95))
        figure.subplots_adjust(left=0.16, right=0.96, bottom=0.21, top=0.96)
        axes = figure.subplots()
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(_GREY)
        axes.tick_params(which="both", color=_GREY)
        axes.grid(axis="y", color="#e6e9ed", linewidth=0.6)
        axes.set_axisbelow(True)
        draw(axes, series)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None, "Format": None, "Type": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _windows(values: Sequence[float], size: int) -> np.typing.NDArray[np.float64]:
    """The means of consecutive runs of `size` values."""
    starts = np.arange(0, len(values), size)
    return np.asarray(np.add.reduceat(values, starts) / np.diff([*starts, len(values)]), dtype=np.float64)


def _time_axis(axes: Axes, label: str, shown: Sequence[float]) -> None:
    """From zero, so that small differences look small, unless that would flatten an arm altogether."""
    axes.set_ylabel(label)
    if max(shown) < 8 * min(shown):
        axes.set_ylim(0, 1.1 * max(shown))
        return
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 3) if max(shown) < 300 * min(shown) else (1,)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())


def _warmup(axes: Axes, series: Series) -> None:
    shown: list[float] = []
    for index, (m, colour) in enumerate(series):
        trial = m.trials[0]
        phases: list[tuple[Phase, ...]] = [("first",), ("warmup",), ("timed", "anchor")]
        first, warm, timed = (np.array(trial.step_ns(*some)) / 1e6 for some in phases)
        size = math.ceil((len(warm) + len(timed)) / _POINTS)
        elapsed_s = np.cumsum([*first, *warm, *timed]) / 1e3
        cold_x, timed_x = np.split(elapsed_s, [len(first) + len(warm)])
        x, y = _windows(list(timed_x), size), _windows(list(timed), size)
        pale_x = [*cold_x[: len(first)], *_windows(list(cold_x[len(first) :]), size), x[0]]
        pale_y = [*first, *_windows(list(warm), size), y[0]]
        axes.plot(pale_x, pale_y, color=colour, alpha=0.4)
        axes.plot(x, y, color=colour, marker=_MARKERS[index % len(_MARKERS)] if len(x) < 12 else "", markersize=3)
        shown += [*pale_y, *y]
    _time_axis(axes, "step (ms)", shown)
    axes.set_xlabel("seconds of the arm's own steps")


def _rounds(axes: Axes, series: Series) -> None:
    shown: list[float] = []
    for index, (m, colour) in enumerate(series):
        counted = {trial.round: steps for trial in m.trials if (steps := trial.step_ns(m.phase))}
        means = [float(np.mean(steps)) / 1e6 for steps in counted.values()]
        marker = _MARKERS[index % len(_MARKERS)]
        axes.plot(list(counted), means, color=colour, marker=marker, markersize=3.5)
        shown += means
    _time_axis(axes, "mean step (ms)", shown)
    axes.set_xlabel("round")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _finite_losses(trial: Trial) -> list[float]:
    return [math.nan if loss is None else loss for loss in trial.losses()]


def _loss(axes: Axes, series: Series) -> None:
    # One window for all arms, so that equal losses give equal lines.
    size = math.ceil(min(len(m.trials[0].losses()) for m, _ in series) / 60)
    for index, (m, colour) in enumerate(series):
        losses = _finite_losses(m.trials[0])
        whole = len(losses) // size * size
        steps = _windows(range(1, whole + 1), size)
        axes.plot(steps, _windows(losses[:whole], size), color=colour, linestyle=_DASHES[index % len(_DASHES)])
    axes.set_xlabel("step")
    axes.set_ylabel("training loss")
    axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-3, 4))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def _parity(axes: Axes, series: Series) -> None:
    reference = series[0][0].check
    assert reference
    count = len(reference.losses())
    allowed = [tolerance(step) for step in range(count)]
    axes.fill_between(range(1, count + 1), allowed, 3, color="#b42318", alpha=0.1, linewidth=0)
    for index, (m, colour) in enumerate(series[1:], 1):
        assert m.check
        gaps = np.clip(loss_gaps(reference, m.check), _SMALLEST_GAP, 2)
        marker = _MARKERS[index % len(_MARKERS)]
        axes.plot(range(1, len(gaps) + 1), gaps, color=colour, marker=marker, markersize=2.5, linestyle="")
    axes.set_yscale("log")
    axes.set_ylim(_SMALLEST_GAP / 3, 3)
    axes.set_yticks([_SMALLEST_GAP, 1e-6, 1e-4, 1e-2, 1], ["0", "1e-6", "1e-4", "0.01", "1"])
    axes.minorticks_off()
    axes.set_xlabel("step of the parity check")
    axes.set_ylabel("gap")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
