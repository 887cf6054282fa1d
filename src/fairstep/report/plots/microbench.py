"""The figures of the microbenchmarks' data set, drawn from the rows of its tables that failed no check."""

from collections.abc import Mapping, Sequence
from functools import partial
from operator import itemgetter

from matplotlib.axes import Axes

from fairstep.report.outputs.summary_json import Row
from fairstep.report.plots import canvas
from fairstep.report.plots.styles import nth_style
from fairstep.stats.groups import grouped
from fairstep.stats.intervals import Estimate

Tables = Mapping[str, Sequence[Row]]
Lines = Mapping[str, Sequence[Row]]
_SIZE_IN = (5.2, 3.0)


def device_figures(tables: Tables) -> dict[str, bytes]:
    return _curves(_squares_by_dtype(tables), grouped(tables["bandwidth"], itemgetter("op")))


def figures_across(devices: Mapping[str, Tables]) -> dict[str, bytes]:
    products = {
        f"{name}, {dtype}": rows
        for name, tables in devices.items()
        for dtype, rows in _squares_by_dtype(tables).items()
        if dtype in ("fp32", "fp16")
    }
    copies = {name: [row for row in tables["bandwidth"] if row["op"] == "copy"] for name, tables in devices.items()}
    steps = {
        "{}\nbatch {batch}, context {context}, {dtype}".format(name, **row): row["tokens_per_s"]
        for name, tables in devices.items()
        for row in tables["train_step"]
    }
    launches = {name: row["us"] for name, tables in devices.items() for row in tables["launch"]}
    bars = {
        "train_step.png": ("Training speed of GPT-2", "tokens a second (more is faster)", steps),
        "launch.png": ("Time to launch one operation", "µs per operation (less is faster)", launches),
    }
    return _curves(products, copies) | {
        file: canvas.drawn(partial(_bars, title, label, values), (_SIZE_IN[0], 0.7 + 0.45 * len(values)), "png")
        for file, (title, label, values) in bars.items()
        if values
    }


def _curves(products: Lines, buffers: Lines) -> dict[str, bytes]:
    of_products = "Speed of matrix products, with 95% intervals"
    of_buffers = "Memory bandwidth, with 95% intervals\nA ring marks buffers that fit wholly or partly in the cache."
    wanted = {
        "matmul.png": (products, of_products, "m", "rows of the square matrices", "mean_tflops", "TFLOP/s"),
        "bandwidth.png": (buffers, of_buffers, "size_mb", "size of each buffer (MiB)", "mean_gbs", "GB/s"),
    }
    return {
        file: canvas.drawn(partial(_lines, *given), _SIZE_IN, "png")
        for file, given in wanted.items()
        if any(given[0].values())
    }


def _lines(lines: Lines, title: str, x: str, x_label: str, y: str, y_label: str, axes: Axes) -> None:
    for index, (name, rows) in enumerate(lines.items()):
        points = [(row[x], Estimate(row[y], row["low"], row["high"])) for row in rows]
        canvas.line_with_bars(axes, points, nth_style(index), f" {name}")
    rows = [row for own in lines.values() for row in own]
    for row in filter(lambda row: row.get("in_cache"), rows):
        axes.plot(row[x], row[y], "o", markerfacecolor="none", color=canvas.GREY, markersize=9)
    canvas.amount_axis(axes, y_label, [row[y] for row in rows])
    canvas.swept_axis(axes, x_label, sorted({row[x] for row in rows}))
    axes.set_title(title, loc="left", fontsize=9)
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def _bars(title: str, label: str, values: Mapping[str, float], axes: Axes) -> None:
    axes.bar_label(
        axes.barh(list(values), list(values.values()), 0.6, color=nth_style(0).colour), fmt="{:,g}", padding=3
    )
    axes.grid(visible=False)
    axes.set_title(title, loc="left", fontsize=9)
    axes.set_xlabel(label)


def _squares_by_dtype(tables: Tables) -> Lines:
    return grouped((row for row in tables["matmul"] if row["m"] == row["k"] == row["n"]), itemgetter("dtype"))
