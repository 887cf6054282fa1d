"""The variables of the user's shell, which a script in their own Python starts with."""

import os
import re

from fairstep.files import digest_of

_OURS = re.compile(r"FAIRSTEP_(REQUEST|\w*PIPE|OWN_PYTHONPATH)|SNAKEMAKE_\w+")
_OF_A_SESSION = re.compile(
    r"_|(OLD)?PWD|SHLVL|DISPLAY|WINDOWID|COLUMNS|LINES|GPG_TTY|STY|SECURITYSESSIONID|INVOCATION_ID|JOURNAL_STREAM"
    r"|(SSH|TERM|TMUX|XDG_SESSION|DBUS|GNOME|VTE|KONSOLE|KITTY|WEZTERM|ITERM|WT|VSCODE|PYTEST|GITHUB|RUNNER)\w*"
)


def inherited_variables() -> dict[str, str]:
    """Without any that is not text."""
    variables = {name: value for name, value in os.environ.items() if not _OURS.fullmatch(name)}
    return {name: value for name, value in variables.items() if not re.search("[\udc80-\udcff]", name + value)}


def shell_digest() -> str:
    """A script may read any of them, so a result is reused only with the same. A new terminal is no change."""
    return digest_of(
        {name: value for name, value in inherited_variables().items() if not _OF_A_SESSION.fullmatch(name)}
    )
