"""The frame and the axes that all plots share."""

import base64
import io
import math
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from numpy.typing import ArrayLike

from fairstep.analysis.measurements import Measurement
from fairstep.report.formats import clipped, printable
from fairstep.report.plots.styles import Style
from fairstep.stats.intervals import Estimate
from fairstep.stats.wander import Floats

GREY = "#5b6470"
WIDTH_IN = 3.7
FONTS = "'Liberation Sans', Helvetica, Arial, sans-serif"
_SETTINGS: dict[Any, Any] = {
    "font.size": 8,
    "lines.linewidth": 1.2,
    "lines.scale_dashes": False,
    "svg.hashsalt": "fairstep",
    "svg.fonttype": "none",  # The viewer sets the text, in whatever script it is.
    "text.parse_math": False,  # A user's name for something stays text.
}
_LONGEST_LABEL = 32
_MOST_MARKERS = 12

Draw = Callable[[Axes], None]
Styled = Sequence[tuple[Measurement, Style]]


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    svg: str
    height_in: float

    @property
    def uri(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg.encode()).decode()


def plot(title: str, caption: str, draw: Draw, height_in: float = 1.9) -> Plot:
    svg = drawn(draw, (WIDTH_IN, height_in)).decode()
    svg = re.sub(r"(<text [^>]*?font-family: )[^;\"]+", rf"\1{FONTS}", svg[svg.index("<svg") :])
    return Plot(title, caption, " ".join(svg.split()), height_in)


def drawn(draw: Draw, size_in: tuple[float, float], kind: Literal["svg", "png"] = "svg") -> bytes:
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from font|Matplotlib currently does not support")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_SETTINGS)
        figure = Figure(figsize=size_in, dpi=160)
        width_in, height_in = size_in
        figure.subplots_adjust(0.6 / width_in, 0.41 / height_in, 1 - 0.15 / width_in, 1 - 0.08 / height_in)
        axes = figure.subplots()
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GREY)
        axes.tick_params(which="both", color=GREY)
        axes.grid(axis="y", color="#e6e9ed", linewidth=0.6)
        axes.set_axisbelow(True)
        draw(axes)
        image = io.BytesIO()
        if kind == "svg":
            figure.savefig(image, format=kind, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
        else:
            figure.savefig(image, format=kind, metadata={"Software": None}, bbox_inches="tight")
    return image.getvalue()


def label(text: str) -> str:
    """A user's text, fit for an axis."""
    return clipped(" ".join(printable(text).split()), _LONGEST_LABEL)


def points(
    axes: Axes, x: ArrayLike, y: ArrayLike, style: Style, size: float = 4, linestyle: Any = "", **more: Any
) -> None:
    look: dict[str, Any] = {"color": style.colour, "marker": style.marker, "markerfacecolor": style.fill}
    axes.plot(x, y, linestyle=linestyle, markersize=size * style.scale, markeredgewidth=0.8, **look, **more)


def line(axes: Axes, x: ArrayLike, y: ArrayLike, style: Style, turn: float = 0.5, **more: Any) -> None:
    """A long line has a few markers. Arms take a `turn` from 0 to 1 at them, so that equal lines show them all."""
    count = np.size(x)
    marked = None if count <= _MOST_MARKERS else [int((place + turn) * count / 4) for place in range(4)]
    points(axes, x, y, style, linestyle=(0, style.dashes) if style.dashes else "-", markevery=marked, **more)


def line_with_bars(axes: Axes, given: Sequence[tuple[float, Estimate]], style: Style, name: str = "") -> None:
    ordered = sorted(given, key=lambda point: point[0])
    x = [x for x, _ in ordered]
    line(axes, x, [estimate.value for _, estimate in ordered], style, label=name)
    lows, highs = ([getattr(e, end) or e.value for _, e in ordered] for end in ("low", "high"))
    axes.vlines(x, lows, highs, style.colour, linewidth=0.8)


def windows(values: ArrayLike, size: int) -> Floats:
    """The means of consecutive runs of `size` values."""
    given = np.asarray(values, dtype=np.float64)
    starts = np.arange(0, len(given), size)
    return np.asarray(np.add.reduceat(given, starts) / np.diff([*starts, len(given)]), dtype=np.float64)


def amount_axis(axes: Axes, name: str, shown: Sequence[float] = ()) -> None:
    """From zero, so that small differences look small, unless that would flatten an arm altogether.

    It has room for all that has been drawn, or only for the values that are to be `shown`.
    """
    low, high = (min(shown), max(shown)) if shown else axes.dataLim.intervaly
    axes.set_ylabel(label(name))
    if high < 8 * low:
        axes.set_ylim(0, 1.1 * high)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: short_number(value)))
    else:
        axes.set_yscale("log")
        log_ticks(axes.yaxis, high / low)


def count_axis(axes: Axes, name: str) -> None:
    axes.set_xlabel(name)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: short_number(value)))


def log_ticks(axis: Axis, span: float) -> None:
    subs = (1, 2, 5) if span < 30 else (1, 3) if span < 300 else (1,)
    locator = MaxNLocator(5, steps=[1, 2, 5, 10]) if span < 4 else LogLocator(subs=subs, numticks=7)
    axis.set_major_locator(locator)
    axis.set_major_formatter(FuncFormatter(lambda value, _: short_number(value)))
    axis.set_minor_formatter(NullFormatter())
    if span > 300:
        axis.set_ticks([], minor=True)


def swept_axis(axes: Axes, name: str, values: Sequence[float]) -> None:
    """A tick at each value that has room for one."""
    axes.set_xscale("log")
    reach, ticks = math.log(values[-1] / values[0]), [values[0]]
    for value in values[1:]:
        letters = len(short_number(value)) + len(short_number(ticks[-1])) + 2
        if math.log(value / ticks[-1]) > reach * letters / 70:
            ticks.append(value)
    axes.set_xticks(ticks, map(short_number, ticks))
    axes.set_xticks([], minor=True)
    axes.set_xlabel(label(name))


def short_number(value: float) -> str:
    for least, unit, letter in ((1e12, 1e12, "T"), (1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if value >= least:
            return f"{value / unit:.4g}{letter}"
    return f"{value:.4g}"
