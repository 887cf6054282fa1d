"""The roofline. Markers tell the arms apart, and numbers the cases."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from fairstep.analysis.roofline import Roofline
from fairstep.records.run import CaseLog
from fairstep.report.plots import canvas
from fairstep.report.plots.canvas import GREY, Plot
from fairstep.report.plots.styles import Styles

Point = tuple[float, float]
# In points: the room that a marker or a number needs, and the places beside a marker that are tried for one.
_ROOM_AROUND, _DIGIT_WIDTH, _ROOM_ABOVE = 4.0, 3.4, 7.0
_SIDES = ((0, -1), (0, 1), (1, 0), (-1, 0), (1, -1), (-1, -1), (1, 1), (-1, 1))


def roofline_plot(rooflines: Sequence[Roofline], numbers: Mapping[CaseLog, int], styles: Styles) -> Plot:
    roofs = max((roofline.roofs for roofline in rooflines), key=lambda roofs: roofs.gflops)

    def draw(axes: Axes) -> None:
        intensities = [roofline.intensity for roofline in rooflines]
        ridge = roofs.gflops / roofs.memory_gb_s
        left, right = min(*intensities, ridge) / 3, max(*intensities, ridge) * 3
        for gb_s, dashes in ((roofs.memory_gb_s, "-"), (roofs.cache_gb_s, ":")):
            if gb_s:
                x = np.array([left, np.clip(roofs.gflops / gb_s, left, right), right])
                axes.plot(x, np.minimum(x * gb_s, roofs.gflops), color=GREY, linestyle=dashes)
        cases: dict[int, list[Point]] = defaultdict(list)
        for roofline in rooflines:
            point = roofline.intensity, roofline.gflops.value
            canvas.points(axes, *point, styles(roofline.measurement))
            cases[numbers[roofline.measurement.log]].append(point)
        axes.set(xscale="log", yscale="log", xlabel="FLOPs per byte read or written", ylabel="GFLOP per second")
        axes.margins(0, 0.12)
        for axis, (low, high) in ((axes.xaxis, axes.get_xlim()), (axes.yaxis, axes.get_ylim())):
            canvas.log_ticks(axis, high / low)
        if len(numbers) > 1:
            _number(axes, cases)

    caption = (
        "The grey line is the most that the hardware can do, so a mark close to it uses the hardware well. "
        "On the flat part, arithmetic sets the limit. On the slope, code does few operations (FLOPs) for each byte "
        "that it reads or writes, so the bandwidth of memory sets the limit, or that of the cache (dotted)."
    )
    if len(numbers) > 1:
        caption += " A number beside a mark is that of its case in the report's table. Crowded marks have none."
    if any(roofline.measurement.arm.compiles for roofline in rooflines):
        caption += " The bytes were counted in eager mode. Compiled code moves fewer, so it may lie above the slope."
    return canvas.plot("Speed against the limits of the hardware", caption, draw, height_in=2.6)


def _number(axes: Axes, cases: Mapping[int, list[Point]]) -> None:
    """Beside any of a case's markers, in the first place that is free and nearer to it than to another case's."""
    places = {n: axes.transData.transform(points) * 72 / axes.figure.dpi for n, points in cases.items()}
    owners = np.concatenate([[number] * len(own) for number, own in places.items()])
    taken = markers = np.concatenate(list(places.values()))
    room = np.array([_ROOM_AROUND + _DIGIT_WIDTH * len(str(max(cases))), _ROOM_ABOVE])
    for number, points in cases.items():
        tries = (
            (point, at, 1.1 * room * side) for side in _SIDES for point, at in zip(points, places[number], strict=True)
        )
        for point, at, offset in tries:
            place = at + offset
            is_free = (np.abs(taken - place) >= room).any(axis=1).all()
            if is_free and owners[np.linalg.norm(markers - place, axis=1).argmin()] == number:
                axes.annotate(str(number), point, offset, textcoords="offset points", size=6, ha="center", va="center")
                taken = np.vstack([taken, place])
                break
