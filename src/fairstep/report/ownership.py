"""Which files in an output folder an earlier report has left, and so may be replaced."""

import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from fairstep.errors import InputError
from fairstep.records.model import MANIFEST
from fairstep.records.ownership import ANOTHER_FOLDER, Recogniser, check_replaceable, opens_with

FIGURES, MICROBENCH = "figures", "microbench"
_LAST_LINE = b"The evidence is in report.html and report.pdf."
_FIGURE = re.compile(
    r"(ratios|phases|(sweep|break-even|threads|warm-up|loss|telemetry|roofline)-\d\d+-[a-z0-9-]+)\.svg"
)
# The header, a resolution of 160 dots an inch, and then at once the pixels: other writers put their name between.
_BARE_PNG = re.compile(rb"\x89PNG.{8}IHDR.{21}pHYs(\x00\x00\x18\x9b){2}.{9}IDAT", re.DOTALL)


def check_report_folder(out: Path, inputs: Sequence[Path] = (), suite: str = "") -> None:
    """Before there are results to say which files a report will have. `inputs` are what it is made from."""
    files = {out / name: is_ours for name, is_ours in _REPORT.items()}
    for path in inputs:
        if any(path.resolve() == file.resolve() for file in files):
            raise InputError(f"{path}: the report would replace this very file. Rename it, or {ANOTHER_FOLDER}.")
    files[out / FIGURES / "ratios.svg"] = is_own_figure
    for path in sorted(out.glob(f"{FIGURES}/*.svg")):
        if _FIGURE.fullmatch(path.name):
            files.setdefault(path, opens_with("<!-- Fairstep wrote "))  # If it was renamed, it is not in the way.
    if suite == MICROBENCH or any(out.glob(f"*/{MICROBENCH}/{MANIFEST}")):
        for pattern in ("summary.*", "figures/*", "data/*_*/*"):
            there = sorted(out.glob(f"{MICROBENCH}/{pattern}"))
            files |= {path: _OF_MICROBENCH[path.name] for path in there if path.name in _OF_MICROBENCH}
    check_replaceable(files, ANOTHER_FOLDER)


def check_report_files(out: Path, names: Iterable[str]) -> None:
    """Of just these files, by their paths within `out`."""
    check_replaceable({out / name: _recogniser(Path(name)) for name in names}, ANOTHER_FOLDER)


def figure_signature(name: str) -> str:
    return f"<!-- Fairstep wrote {name}, and removes it with the next report that lacks it. -->"


def is_own_figure(path: Path) -> bool:
    """The signature holds the file's name, so a figure that a user has renamed or saved anew is theirs."""
    return not path.is_symlink() and path.is_file() and opens_with(re.escape(figure_signature(path.name)))(path)


def _recogniser(name: Path) -> Recogniser:
    if name.parts[0] == FIGURES:
        return is_own_figure
    return _OF_MICROBENCH[name.name] if name.parts[0] == MICROBENCH else _REPORT[name.name]


def _is_own_markdown(path: Path) -> bool:
    """Whoever has added to its end has made it theirs."""
    return opens_with("# ")(path) and path.read_bytes().rstrip().endswith(_LAST_LINE)


def _is_own_pdf(path: Path) -> bool:
    from pypdf import PdfReader  # Slow to import, and a remote host lacks it.

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        with path.open("rb") as file:
            facts = PdfReader(file).metadata
            return bool(facts and re.match(r"Fairstep \d", facts.creator or "") and "WeasyPrint" in str(facts.producer))
    except Exception:  # pypdf raises errors of many kinds for a file that is no PDF.
        return False


def _is_own_picture(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_BARE_PNG.match(file.read(100)))


_REPORT: dict[str, Recogniser] = {
    "report.html": opens_with(r'<!doctype html>.{0,2000}<meta name="generator" content="Fairstep \d'),
    "report.pdf": _is_own_pdf,
    "summary.csv": opens_with("run,host,workload,params,arm,status,reason,parameters,threads,runtime,blas,"),
    "summary.json": opens_with(r'\{\n "format": \d+,(.*,)?\n "measurements": \[(\n  \{"run": |\n \])'),
    "summary.md": _is_own_markdown,
}
# The published data set has the same first columns, so the last ones tell.
_OF_MICROBENCH: dict[str, Recogniser] = {
    "summary.csv": opens_with(r"GPU,Platform,[^\n]*,fp32 model-shape TFLOP/s,Step\n"),
    "summary.md": opens_with(r"\| GPU \| Platform \|[^\n]* fp32 model-shape TFLOP/s \| Step \|\n(\|[^\n]*\n)*$"),
    "hardware.json": opens_with(r'\{\n "platform": [^\n]*\n "device": .*\n "probe": .*\n "measured": '),
    **{
        f"{name}.csv": opens_with(r"[^\n]*,median_ms,[^\n]*,arm,sound\n")
        for name in ("matmul", "bandwidth", "train_step")
    },
    **{f"{name}.png": _is_own_picture for name in ("matmul", "bandwidth", "train_step", "launch")},
}
