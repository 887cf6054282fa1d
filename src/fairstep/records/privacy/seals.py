"""Digests that a run may hold. A plain digest of anything with a password in it would let a reader test guesses."""

import contextlib
import hmac
import os
import secrets
import tempfile
from collections.abc import Sequence
from pathlib import Path

from fairstep.digests import data_digest
from fairstep.files import digest_of
from fairstep.paths import cache_entry
from fairstep.records.privacy.credentials import credentials_in_file, small_text
from fairstep.records.privacy.scrub import Scrubber


def sealed(identity: object, credentials: Sequence[str]) -> object:
    """What to digest in place of `identity`. It changes with its credentials, by a key that stays on this machine."""
    if not credentials:
        return identity
    return hmac.new(_own_key(), digest_of([identity, list(credentials)]).encode(), "sha256").hexdigest()


def public_digest(file: Path) -> str:
    """The same on every machine, and whichever credentials the file holds."""
    text = small_text(file)
    scrubbed = Scrubber({}, []).text(text, file.name)
    return data_digest(file) if scrubbed == text else digest_of(scrubbed)


def sealed_digest(file: Path) -> str:
    """Changes with every byte of the file. If that holds a credential, it is the same only on this machine."""
    return str(sealed(data_digest(file), credentials_in_file(file)))


def _own_key() -> bytes:
    if not (path := cache_entry("seal")).exists():
        # Only its owner can read a temporary file. Linking it fails if another process has been quicker.
        with tempfile.NamedTemporaryFile(dir=path.parent) as file, contextlib.suppress(FileExistsError):
            file.write(secrets.token_bytes())
            file.flush()
            os.link(file.name, path)
    return path.read_bytes()
