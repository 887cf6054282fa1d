"""The plots of one case, as SVG. Users' text stays out of them: the page draws the legend."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fairstep.analysis.parity import loss_gaps, tolerances
from fairstep.records.model import Phase
from fairstep.records.run import Trial
from fairstep.report.canvas import Coloured, Plot, amount_axis, dashes, log_ticks, marker, plot

_POINTS = 160
_SMALLEST_GAP = 1e-9


def case_plots(series: Coloured) -> list[Plot]:
    """`series` pairs each arm that ran with its colour."""
    drawings: list[tuple[str, str, Callable[..., None]]] = [
        ("Warm-up", "The first trial. Each line is pale until its steps begin to count.", _warmup),
        ("Rounds", "One point per trial. Drift that moves the arms together cancels in their ratio.", _rounds),
    ]
    if series[0][0].log.case.task == "train":
        trial = "Each arm's longest trial" if any(m.trained for m, _ in series) else "The first trial"
        drawings.append(("Loss", f"{trial}, averaged over neighbouring steps.", _loss))
    if len(series) > 1 and all(m.check for m, _ in series):
        caption = "The relative gap to the first arm's loss. It must stay out of the shaded area."
        drawings.append(("Loss parity", caption, _parity))
    return [plot(title, caption, partial(draw, series=series)) for title, caption, draw in drawings]


def _windows(values: Sequence[float], size: int) -> np.typing.NDArray[np.float64]:
    """The means of consecutive runs of `size` values."""
    starts = np.arange(0, len(values), size)
    return np.asarray(np.add.reduceat(values, starts) / np.diff([*starts, len(values)]), dtype=np.float64)


def _warmup(axes: Axes, series: Coloured) -> None:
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
        axes.plot(x, y, color=colour, marker=marker(index) if len(x) < 12 else "", markersize=3)
        shown += [*pale_y, *y]
    amount_axis(axes, "step (ms)", shown)
    axes.set_xlabel("seconds of the arm's own steps")


def _rounds(axes: Axes, series: Coloured) -> None:
    shown: list[float] = []
    for index, (m, colour) in enumerate(series):
        seconds, items = m.series.by_round()
        means = list(1e3 * seconds / items * m.items_per_step)
        axes.plot(np.unique(m.series.rounds), means, color=colour, marker=marker(index), markersize=3.5)
        shown += means
    amount_axis(axes, "mean step (ms)", shown)
    axes.set_xlabel("round")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _finite_losses(trial: Trial) -> list[float]:
    return [math.nan if loss is None else loss for loss in trial.losses()]


def _loss(axes: Axes, series: Coloured) -> None:
    curves = [_finite_losses(m.trained if m.trained and m.trained.quality else m.trials[0]) for m, _ in series]
    # One set of windows for all arms, so that equal losses give equal lines. They grow if some arm ran far longer.
    shortest, longest = min(map(len, curves)), max(map(len, curves))
    uneven = longest > 8 * shortest
    edges = np.geomspace(1, longest, 80) if uneven else np.arange(0, longest + 1, math.ceil(shortest / 60))
    starts = np.unique(np.append(0, edges).astype(int))
    for index, ((_, colour), losses) in enumerate(zip(series, curves, strict=True)):
        spans = list(pairwise(starts[starts <= len(losses)]))
        steps, means = [(a + b + 1) / 2 for a, b in spans], [np.mean(losses[a:b]) for a, b in spans]
        axes.plot(steps, means, color=colour, linestyle=dashes(index))
    if uneven:
        axes.set_xscale("log")
        log_ticks(axes.xaxis, longest)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set_xlabel("step")
    axes.set_ylabel("training loss")
    axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-3, 4))


def _parity(axes: Axes, series: Coloured) -> None:
    reference = series[0][0].check
    assert reference
    count = len(reference.losses())
    allowed = tolerances([m for m, _ in series], count)
    axes.fill_between(range(1, count + 1), allowed, 3, color="#b42318", alpha=0.1, linewidth=0)
    for index, (m, colour) in enumerate(series[1:], 1):
        assert m.check
        gaps = np.clip(loss_gaps(reference, m.check), _SMALLEST_GAP, 2)
        axes.plot(range(1, len(gaps) + 1), gaps, color=colour, marker=marker(index), markersize=2.5, linestyle="")
    axes.set_yscale("log")
    axes.set_ylim(_SMALLEST_GAP / 3, 3)
    axes.set_yticks([_SMALLEST_GAP, 1e-6, 1e-4, 1e-2, 1], ["0", "1e-6", "1e-4", "0.01", "1"])
    axes.minorticks_off()
    axes.set_xlabel("step of the parity check")
    axes.set_ylabel("gap")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
