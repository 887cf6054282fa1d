"""The colour, marker and dashes that an arm keeps throughout. Marker and dashes alone tell 90 arms apart."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

from fairstep.analysis.measurements import Measurement

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#000000")
_MARKERS = "os^DvPX*<"
_DASHES = ((), (4, 2), (1, 1.5), (6, 2, 1, 2), (8, 3))


@dataclass(frozen=True)
class Style:
    key: str
    """Its class in the page."""
    colour: str
    marker: str
    hollow: bool
    dashes: tuple[float, ...]

    @property
    def fill(self) -> str:
        return "#fff" if self.hollow else self.colour

    @property
    def scale(self) -> float:
        """So that all shapes weigh about the same."""
        return {"s": 0.9, "D": 0.85, "*": 1.45, "P": 1.15, "X": 1.15}.get(self.marker, 1.0)

    @cached_property
    def outline(self) -> str:
        """The marker as the points of an SVG polygon, about 8 wide and centred on 0."""
        shape, width = MarkerStyle(self.marker), 8 * self.scale
        # Curves are flattened to within a unit, so they are enlarged first.
        corners = np.asarray(shape.get_path().to_polygons(shape.get_transform() + Affine2D().scale(100))[0])
        return " ".join(f"{x * width / 100:.1f},{-y * width / 100:.1f}" for x, y in corners)


NEUTRAL = Style("k", "#8b939d", "o", hollow=True, dashes=())


def nth_style(index: int) -> Style:
    lap, shape = divmod(index, len(_MARKERS))
    hollow = (lap + shape) % 2 == 1
    return Style(f"k{index}", _COLOURS[index % len(_COLOURS)], _MARKERS[shape], hollow, _DASHES[index % len(_DASHES)])


class Styles:
    def __init__(self, measurements: Iterable[Measurement]) -> None:
        labels = dict.fromkeys(m.label for m in measurements if m.ok)
        self._by_label = {label: nth_style(index) for index, label in enumerate(labels)}
        self.all = [*self._by_label.values(), NEUTRAL]

    def __call__(self, measurement: Measurement) -> Style:
        return self._by_label.get(measurement.label, NEUTRAL)
