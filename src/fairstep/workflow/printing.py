"""Makes the PDF from the report. It is apart from publish.py, whose audit and plots are slow to import."""

import gc
import sys
from functools import partial
from pathlib import Path

from fairstep.environments.install import pango_variables
from fairstep.files import write_atomically
from fairstep.report.outputs.pdf import render_pdf
from fairstep.report.ownership import check_report_files


def publish_pdf(out: Path) -> None:
    """It prints nothing, so that the answer stays the last thing on the screen."""
    gc.collect()  # The runs hang on in cycles, and WeasyPrint needs their memory.
    html = (out / "report.html").read_text(encoding="utf-8")
    pdf = render_pdf(html, pango_variables, partial(print, file=sys.stderr))
    check_report_files(out, ["report.pdf"])
    write_atomically(out / "report.pdf", pdf)
