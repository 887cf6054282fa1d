"""The report's figures as SVG files that stand alone, each with its title, legend and caption."""

import re
import unicodedata

from markupsafe import Markup

from fairstep.files import slug
from fairstep.report.formats import printable
from fairstep.report.outputs.templates import templates_for
from fairstep.report.ownership import figure_signature
from fairstep.report.page import Page
from fairstep.report.plots.canvas import FONTS, WIDTH_IN


def figure_files(page: Page) -> dict[str, str]:
    """By file name."""
    templates = templates_for(page)
    templates.filters["wrapped"] = _wrapped
    templates.globals["fonts"] = FONTS
    drawings = {}
    if page.ratios.claims:
        drawings["ratios.svg"] = templates.get_template("figures/ratios.svg.j2").render()
    if page.times.parts:
        drawings["phases.svg"] = templates.get_template("figures/phases.svg.j2").render()
    framed = templates.get_template("figures/plot.svg.j2")
    for section, gallery in page.galleries.items():
        for number, panel in enumerate(gallery.items, 1):
            for plot in panel.plots:
                name = "-".join(dict.fromkeys([section, f"{number:02d}", slug(panel.title), slug(plot.title)]))
                inner = Markup(re.sub(r"^<svg[^>]*>|</svg>$", "", plot.svg))
                drawings[f"{name}.svg"] = framed.render(panel=panel, plot=plot, inner=inner, width=72 * WIDTH_IN)
    return {name: f"{figure_signature(name)}\n{printable(svg).strip()}\n" for name, svg in drawings.items()}


def _wrapped(text: str, ems: float) -> list[str]:
    """SVG does not wrap text, and the viewer's font is unknown, so letters are taken to be on the wide side."""
    lines, room = [""], ems
    for word in re.findall(r"[^ /-]*[ /-]|[^ /-]+", " ".join(text.split())):
        if lines[-1] and room < sum(map(_width, word)) <= ems:
            lines, room = [*lines, ""], ems
        for letter in word:
            if room < _width(letter):
                lines, room = [*lines, ""], ems
            lines[-1], room = lines[-1] + letter, room - _width(letter)
    return [line.strip() for line in lines if line.strip()]


def _width(letter: str) -> float:
    if letter in "mwMW@%" or unicodedata.east_asian_width(letter) in "WF":
        return 1.0
    return 0.33 if letter in " fijlrt.,:;()-/'" else 0.6 if letter.isascii() and not letter.isupper() else 0.75
