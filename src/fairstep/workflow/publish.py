"""Gathers runs, and writes the report and the summary."""

from collections.abc import Sequence
from pathlib import Path

from fairstep.audit.results import audit_runs
from fairstep.environments.pango import pango_variables
from fairstep.errors import InputError
from fairstep.files import write_atomically
from fairstep.records.reading import read_runs
from fairstep.report.html import render_html
from fairstep.report.microbench import MICROBENCH, microbench_files
from fairstep.report.pdf import render_pdf
from fairstep.report.spreadsheet import summary_csv
from fairstep.report.summary import summary_json
from fairstep.report.terminal import print_results


def publish(folders: Sequence[Path], out: Path) -> None:
    """All but the PDF, which may need a download and can fail on its own."""
    results = audit_runs(*read_runs(folders))
    try:
        write_atomically(out / "summary.json", summary_json(results))
    except OSError as error:
        raise InputError(f"{out}: the report cannot be written there: {error.strerror}") from None
    write_atomically(out / "summary.csv", summary_csv(results))
    write_atomically(out / "report.html", render_html(results, out))
    for name, content in microbench_files(results).items():
        write_atomically(out / MICROBENCH / name, content)
    (out / "report.pdf").unlink(missing_ok=True)
    print_results(results)


def publish_pdf(out: Path, here: Path) -> None:
    """`here` is the folder in which the user typed the command."""
    html = (out / "report.html").read_text(encoding="utf-8")
    write_atomically(out / "report.pdf", render_pdf(html, pango_variables))
    print(f"\n{where_to_read(out, here)}")


def where_to_read(out: Path, here: Path) -> str:
    folder = out.resolve()
    shown = folder.relative_to(here) if folder.is_relative_to(here) else folder
    return f"Report: {shown / 'report.html'} and {shown / 'report.pdf'}"
