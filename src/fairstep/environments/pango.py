"""Pango and fonts from conda-forge, for hosts where WeasyPrint finds none."""

import os

from fairstep.environments.install import ensure_installed
from fairstep.environments.locking.locks import tool_lock


def pango_variables() -> dict[str, str]:
    """Install Pango if the cache lacks it, and return the variables with which a new process finds it."""
    prefix = ensure_installed(tool_lock("pango"))
    variables = {
        "FONTCONFIG_FILE": str(prefix / "etc/fonts/fonts.conf"),
        "FONTCONFIG_PATH": str(prefix / "etc/fonts"),
    }
    for name in ("LD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH"):
        variables[name] = os.pathsep.join(filter(None, [str(prefix / "lib"), os.environ.get(name)]))
    return variables
