"""The report as one HTML file that needs nothing else."""

import re
from pathlib import Path
from urllib.parse import quote

import jinja2
from markupsafe import Markup, escape

from fairstep import __version__
from fairstep.audit.results import Results
from fairstep.paths import asset
from fairstep.records.run import Run, Trial
from fairstep.report import formats
from fairstep.report.bounds import bound_sentence
from fairstep.report.page import build_page


def render_html(results: Results, out: Path | None = None) -> str:
    """Runs that lie within `out`, where the page is to go, are linked to. Another's path would be private."""

    def raw_link(run: Run, trial: Trial) -> str | None:
        inside = out and run.path.is_relative_to(out.resolve())
        return f"./{quote((run.path / trial.file).relative_to(out.resolve()).as_posix())}" if out and inside else None

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(asset("report")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = ("counted", "duration", "figure", "listing", "metric", "percent", "plain", "rate_figure", "rough_time")
    templates.filters |= {
        name: getattr(formats, name) for name in (*filters, "energy", "ratio_figure", "settings", "size")
    }
    templates.filters |= {"prose": _prose, "bound_sentence": bound_sentence, "grouped": "{:,.0f}".format}
    page = build_page(results)
    templates.globals |= {"page": page, "names": page.names, "results": results, "raw_link": raw_link}
    html = templates.get_template("report.html.j2").render(version=__version__)
    return formats.printable(html)


def _prose(text: str) -> Markup:
    """Set `quoted` words and --flags as code, after escaping."""
    return Markup(re.sub(r"`([^`]+)`|(--again)", lambda match: f"<code>{match[1] or match[2]}</code>", escape(text)))
