"""The report as a PDF. WeasyPrint runs in a child, since the search path for Pango is fixed at a process's start."""

import gc
import logging
import os
import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import redirect_stdout

from fairstep.errors import FairstepError

_NO_PANGO = 3
_OBJECTS_PER_COLLECTION = 100_000
"""WeasyPrint makes many objects and little garbage."""
_NO_GLYPH = "unsupported by fonts"
# A run's text is escaped in the page, so it cannot forge these.
_SCREEN, _END_OF_SCREEN, _END_OF_FRONT = "<!--screen-->", "<!--/screen-->", "<!--/front-->"
_FRONT_SIZES = (108, 100, 93, 86, 78, 70)


def render_pdf(
    html: str, fetch_pango: Callable[[], dict[str, str]], warn: Callable[[str], object] = lambda _: None
) -> bytes:
    """`fetch_pango` is called only if the system has none, and returns the variables that lead to another."""
    html = _for_paper(html)
    child = _convert(html, {})
    if child.returncode == _NO_PANGO:
        child = _convert(html, fetch_pango())
    said = child.stderr.decode(errors="replace")
    if child.returncode:
        raise FairstepError(f"WeasyPrint could not make the PDF:\n{said.strip()[-2000:]}")
    if missing := list(dict.fromkeys(re.findall(rf"{_NO_GLYPH}.*\((U\+[0-9A-F]+)\)", said))):
        warn(
            f"No font on this machine has {chr(int(missing[0][2:], 16))} ({missing[0]}), so the PDF shows boxes for "
            f"such letters ({len(missing)} in all). The HTML and the figures use their reader's fonts. Install a font "
            "that has them, such as Debian's fonts-noto-cjk or fonts-noto-core, and run `fairstep report`."
        )
    return child.stdout


def _for_paper(html: str) -> str:
    """Without what is only for the screen, which would cost WeasyPrint time even if it were hidden."""
    kept, depth = [], 0
    for part in re.split(f"({_SCREEN}|{_END_OF_SCREEN})", html):
        if part in (_SCREEN, _END_OF_SCREEN):
            depth += 1 if part == _SCREEN else -1
        elif not depth:
            kept.append(part)
    return "".join(kept)


def _convert(html: str, variables: dict[str, str]) -> subprocess.CompletedProcess[bytes]:
    command = [sys.executable, "-P", "-m", __name__]
    return subprocess.run(command, input=html.encode(), capture_output=True, env=os.environ | variables)


def _main() -> None:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        with redirect_stdout(sys.stderr):
            import weasyprint
    except (OSError, AttributeError) as error:  # The second, if Pango is too old to have a symbol.
        print(error, file=sys.stderr)
        sys.exit(_NO_PANGO)
    logging.getLogger("weasyprint").addHandler(logging.StreamHandler())
    fetcher = weasyprint.URLFetcher(allowed_protocols=["data"])
    html = sys.stdin.buffer.read().decode()
    front, has_front, _ = html.partition(_END_OF_FRONT)
    sheets = []
    # How long the first page runs depends on names and fonts, so its type shrinks until it fits.
    for size in _FRONT_SIZES if has_front else ():
        sheets = [weasyprint.CSS(string=f"#front {{ font-size: {size}% !important }}")]
        if len(weasyprint.HTML(string=front, url_fetcher=fetcher).render(stylesheets=sheets).pages) == 1:
            break
    weasyprint.HTML(string=html, url_fetcher=fetcher).write_pdf(sys.stdout.buffer, stylesheets=sheets)


if __name__ == "__main__":
    _main()
