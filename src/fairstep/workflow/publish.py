"""Gathers runs, and writes the report and the summary."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from fairstep.audit.results import audit_runs
from fairstep.errors import InputError
from fairstep.files import write_atomically
from fairstep.records.reading import read_runs
from fairstep.report.outputs.figures import figure_files
from fairstep.report.outputs.html import page_html
from fairstep.report.outputs.microbench import microbench_files
from fairstep.report.outputs.summary_csv import summary_csv
from fairstep.report.outputs.summary_json import summary_json
from fairstep.report.outputs.summary_md import summary_markdown
from fairstep.report.outputs.terminal import print_results
from fairstep.report.ownership import FIGURES, MICROBENCH, check_report_files, is_own_figure
from fairstep.report.page import build_page


def publish(folders: Sequence[Path], out: Path, here: Path | None = None, verbose: bool = False) -> None:
    """All but the PDF, which may need a download and can fail on its own. `here` is the user's folder."""
    results = audit_runs(*read_runs(folders))
    page = build_page(results)
    # Made one at a time, since each can be large.
    makers: dict[str, Callable[[], str | bytes]] = {
        "summary.json": partial(summary_json, results),
        "summary.csv": partial(summary_csv, results),
        "summary.md": partial(summary_markdown, page),
        "report.html": partial(page_html, page, out),
    }
    made: dict[str, str | bytes] = {f"{FIGURES}/{name}": svg for name, svg in figure_files(page).items()}
    made |= {f"{MICROBENCH}/{name}": content for name, content in microbench_files(results).items()}
    check_report_files(out, [*makers, "report.pdf", *made])
    try:
        for name, make in makers.items():
            write_atomically(out / name, make())
    except OSError as error:
        raise InputError(f"{out}: the report cannot be written there: {error.strerror}") from None
    for path in out.glob(f"{FIGURES}/*.svg"):
        if f"{FIGURES}/{path.name}" not in made and is_own_figure(path):
            path.unlink()
    for name, content in made.items():
        write_atomically(out / name, content)
    (out / "report.pdf").unlink(missing_ok=True)
    print_results(results, verbose, footnote=where_to_read(out, here or Path.cwd()))


def where_to_read(out: Path, here: Path) -> str:
    folder = out.resolve()
    shown = folder.relative_to(here) if folder.is_relative_to(here) else folder
    return f"The report is {shown / 'report.html'}, with a PDF beside it."
