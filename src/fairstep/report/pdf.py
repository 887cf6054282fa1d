"""The report as a PDF. WeasyPrint runs in a child, since the search path for Pango is fixed at a process's start."""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import redirect_stdout

from fairstep.errors import FairstepError

_NO_PANGO = 3


def render_pdf(html: str, fetch_pango: Callable[[], dict[str, str]]) -> bytes:
    """`fetch_pango` is called only if the system has none, and returns the variables that lead to another."""
    child = _convert(html, {})
    if child.returncode == _NO_PANGO:
        child = _convert(html, fetch_pango())
    if child.returncode:
        said = child.stderr.decode(errors="replace").strip()[-2000:]
        raise FairstepError(f"WeasyPrint could not make the PDF:\n{said}")
    return child.stdout


def _convert(html: str, variables: dict[str, str]) -> subprocess.CompletedProcess[bytes]:
    command = [sys.executable, "-P", "-m", __name__]
    return subprocess.run(command, input=html.encode(), capture_output=True, env=os.environ | variables)


def _main() -> None:
    try:
        with redirect_stdout(sys.stderr):
            import weasyprint
    except (OSError, AttributeError) as error:  # The second, if Pango is too old to have a symbol.
        print(error, file=sys.stderr)
        sys.exit(_NO_PANGO)
    fetcher = weasyprint.URLFetcher(allowed_protocols=["data"])
    weasyprint.HTML(string=sys.stdin.buffer.read().decode(), url_fetcher=fetcher).write_pdf(sys.stdout.buffer)


if __name__ == "__main__":
    _main()
