"""Keeps private paths and secrets out of a run, which is meant to be sent to others."""

import re
from collections.abc import Mapping
from typing import Any

from fairstep.files import digest_of

_SECRET_NAME = re.compile(r"(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|KEY|APIKEY)($|_)", re.IGNORECASE)
# Replacing a short value, such as "1", would garble the text around it.
_SHORTEST_SECRET = 8
# Elsewhere a string is a name or a digest, and replacing a part of it could make two arms one.
_MAY_HOLD_SECRETS = frozenset({"vars", "params", "reason", "traceback", "error", "fallback"})


class Scrubber:
    def __init__(self, folders: Mapping[str, str], variables: list[tuple[str, str]]) -> None:
        """`folders` maps each private folder to what is shown in its place."""
        # Three digits of a digest keep different values different, and are too few to confirm a guess.
        self._secrets = [
            (value, f"<{name} {digest_of(value)[:3]}>")
            for name, value in variables
            if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET
        ]
        self._folders = {folder: shown for folder, shown in folders.items() if folder != "/"}
        longest_first = sorted(self._folders, key=len, reverse=True)
        self._pattern = re.compile(rf"(?<![\w.])(?:{'|'.join(map(re.escape, longest_first))})(?![\w.-])")

    def text(self, text: str) -> str:
        for secret, shown in self._secrets:
            text = text.replace(secret, shown)
        return self._unplaced(text)

    def data(self, value: Any, free_text: bool = False) -> Any:
        """Scrub every string in a JSON value."""
        if isinstance(value, str):
            return self.text(value) if free_text else self._unplaced(value)
        if isinstance(value, dict):
            return {self._unplaced(k): self.data(v, free_text or k in _MAY_HOLD_SECRETS) for k, v in value.items()}
        if isinstance(value, list):
            return [self.data(inner, free_text) for inner in value]
        return value

    def _unplaced(self, text: str) -> str:
        return self._pattern.sub(lambda match: self._folders.get(match[0], ""), text)
