"""The frame and the axes that all plots share."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from fairstep.analysis.measurements import Measurement
from fairstep.stats.intervals import Estimate

GREY = "#5b6470"
# With these an arm can still be followed in grey print, and where its line lies on another's.
_DASHES = ("-", (0, (4, 2)), (0, (1, 1.5)), (0, (6, 2, 1, 2)))
_MARKERS = "os^DvPX"

Draw = Callable[[Axes], None]
Coloured = Sequence[tuple[Measurement, str]]


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    uri: str


def plot(title: str, caption: str, draw: Draw, height_in: float = 1.95) -> Plot:
    return Plot(title, caption, "data:image/svg+xml;base64," + base64.b64encode(drawn(draw, (3.7, height_in))).decode())


def drawn(draw: Draw, size_in: tuple[float, float], kind: Literal["svg", "png"] = "svg") -> bytes:
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update({"font.size": 8, "svg.hashsalt": "fairstep", "lines.linewidth": 1.3})
        matplotlib.rcParams["text.parse_math"] = False  # A user's name for something stays text.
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


def marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def dashes(index: int) -> str | tuple[int, tuple[float, ...]]:
    return _DASHES[index % len(_DASHES)]


def amount_axis(axes: Axes, label: str, shown: Sequence[float]) -> None:
    """From zero, so that small differences look small, unless that would flatten an arm altogether."""
    axes.set_ylabel(label)
    if max(shown) < 8 * min(shown):
        axes.set_ylim(0, 1.1 * max(shown))
    else:
        axes.set_yscale("log")
        log_ticks(axes.yaxis, max(shown) / min(shown))


def log_ticks(axis: Axis, span: float) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 20 else (1, 3) if span < 300 else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: short_number(value)))
    axis.set_minor_formatter(NullFormatter())


def swept_axis(axes: Axes, label: str, values: Sequence[float]) -> None:
    axes.set_xscale("log")
    axes.set_xticks(values, map(short_number, values))
    axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
    axes.set_xlabel(label)


def line_with_bars(
    axes: Axes, points: Sequence[tuple[float, Estimate]], colour: str, index: int, label: str = ""
) -> None:
    ordered = sorted(points, key=lambda point: point[0])
    x, y = [x for x, _ in ordered], [estimate.value for _, estimate in ordered]
    axes.plot(x, y, color=colour, marker=marker(index), markersize=3.5, label=label)
    lows, highs = ([getattr(e, end) or e.value for _, e in ordered] for end in ("low", "high"))
    axes.vlines(x, lows, highs, colour, linewidth=0.8)


def short_number(value: float) -> str:
    return f"{value / 1e6:g}M" if value >= 1e6 else f"{value / 1e3:g}k" if value >= 1e4 else f"{value:g}"
