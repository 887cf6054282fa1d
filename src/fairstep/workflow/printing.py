"""Makes the PDF from the report. It is apart from publish.py, whose audit and plots are slow to import."""

import gc
import sys
from functools import partial
from pathlib import Path

from fairstep.environments.install import pango_variables
from fairstep.files import write_atomically
from fairstep.report.outputs.pdf import render_pdf
from fairstep.report.ownership import check_report_files


def publish_pdf(out: Path, here: Path) -> None:
    """`here` is the folder in which the user typed the command."""
    gc.collect()  # The runs hang on in cycles, and WeasyPrint needs their memory.
    html = (out / "report.html").read_text(encoding="utf-8")
    pdf = render_pdf(html, pango_variables, partial(print, file=sys.stderr))
    check_report_files(out, ["report.pdf"])
    write_atomically(out / "report.pdf", pdf)
    print(f"\n{where_to_read(out, here)}")


def where_to_read(out: Path, here: Path) -> str:
    folder = out.resolve()
    shown = folder.relative_to(here) if folder.is_relative_to(here) else folder
    return f"Report: {shown / 'report.html'} and {shown / 'report.pdf'}"
