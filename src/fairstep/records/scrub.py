"""Keeps private paths and secrets out of a run, which is meant to be sent to others."""

import re
from collections.abc import Mapping
from typing import Any

_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL|(^|_)KEY($|_)", re.IGNORECASE)
# Replacing a short value, such as the "1" of TOKENIZERS_PARALLELISM, would garble the text around it.
_SHORTEST_SECRET = 8


class Scrubber:
    def __init__(self, folders: Mapping[str, str], variables: list[tuple[str, str]]) -> None:
        """`folders` maps each private folder to what is shown in its place."""
        self._secrets = [
            (value, f"<value of {name}>")
            for name, value in variables
            if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET
        ]
        self._folders = {folder: shown for folder, shown in folders.items() if folder != "/"}
        longest_first = sorted(self._folders, key=len, reverse=True)
        self._pattern = re.compile(rf"(?<![\w.])(?:{'|'.join(map(re.escape, longest_first))})(?![\w.-])")

    def text(self, text: str) -> str:
        for secret, shown in self._secrets:
            text = text.replace(secret, shown)
        return self._pattern.sub(lambda match: self._folders.get(match[0], ""), text)

    def data(self, value: Any) -> Any:
        """Scrub every string in a JSON value."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.text(key): self.data(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.data(inner) for inner in value]
        return value
