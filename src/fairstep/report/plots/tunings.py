"""The plot of a search: what each candidate gave, against the memory that it took."""

from functools import partial

from matplotlib.axes import Axes

from fairstep.analysis.searches.tunings import Search
from fairstep.report.plots.canvas import GREY, Plot, amount_axis, label, plot, points
from fairstep.report.plots.styles import Styles


def search_plot(search: Search, styles: Styles) -> Plot:
    caption = "Each grey dot is a combination of settings that was not chosen. All are as the search read them."
    caption += "".join(f" The numbers are values of {fit.axis.name}." for fit in search.fits[:1])
    return plot("Throughput against memory", caption, partial(_draw, search=search, styles=styles))


def _draw(axes: Axes, search: Search, styles: Styles) -> None:
    marked = {search.searched.tried[0].places: search.start, search.places: search.chosen}
    shown = [
        (one, one.peak_bytes / 2**30, one.items_per_s)
        for one in search.candidates
        if one.peak_bytes and one.items_per_s
    ]
    for one, gib, rate in shown:
        if m := marked.get(one.tried.places):
            points(axes, [gib], [rate], styles(m), size=5.5, zorder=3)
        else:
            axes.plot([gib], [rate], "o", color=GREY, markersize=2.5, alpha=0.6)
    for fit in search.fits[:1]:
        number = search.axes.index(fit.axis)
        best = {one.tried.places[number]: (gib, rate) for one, gib, rate in sorted(shown, key=lambda row: row[2])}
        for place, point in best.items():
            text = label(str(fit.axis.values[place]))
            axes.annotate(text, point, (4, -8), textcoords="offset points", fontsize=7, color=GREY)
    amount_axis(axes, f"{search.chosen.timing.unit} a second", [rate for _, _, rate in shown] or [1])
    axes.set_xlim(0, 1.15 * max((gib for _, gib, _ in shown), default=1))
    axes.set_xlabel(f"peak memory{' of the GPU' if search.chosen.execution.ready.device else ''}, GiB")
