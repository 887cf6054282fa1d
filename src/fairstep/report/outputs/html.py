"""The report as one HTML file that needs nothing else."""

import base64
import hashlib
from pathlib import Path
from urllib.parse import quote

from markupsafe import Markup

from fairstep.audit.results import Results
from fairstep.paths import asset
from fairstep.records.run import Run
from fairstep.records.trial import Trial
from fairstep.report.formats import printable
from fairstep.report.outputs.templates import templates_for
from fairstep.report.page import Page, build_page

_SCRIPTS = ("sorting.js", "numbers.js", "projecting.js")


def render_html(results: Results, out: Path | None = None) -> str:
    return page_html(build_page(results), out)


def page_html(page: Page, out: Path | None = None) -> str:
    """Runs that lie within `out`, where the page is to go, are linked to. Another's path would be private."""
    root = out and out.resolve()
    inside = {run: run.path.relative_to(root) for run in page.results.runs if root and run.path.is_relative_to(root)}

    def raw_link(run: Run, trial: Trial) -> str | None:
        return f"./{quote((inside[run] / trial.file).as_posix(), errors='surrogateescape')}" if run in inside else None

    script = '"use strict";\n' + "\n".join(asset("report", "scripts", name).read_text("utf-8") for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    templates = templates_for(page)
    templates.globals["raw_link"] = raw_link
    return printable(templates.get_template("report.html.j2").render(script=Markup(script), script_sha256=digest))
