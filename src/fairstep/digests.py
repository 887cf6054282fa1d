"""Digests of the user's data. Those of large files are remembered, since every invocation and job asks again."""

import contextlib
from pathlib import Path

from fairstep.files import digest_of, file_digest, write_atomically
from fairstep.paths import cache_entry

_LARGE_BYTES = 16 * 2**20


def data_digest(file: Path) -> str:
    status = file.stat()
    if status.st_size < _LARGE_BYTES:
        return file_digest(file)
    # No program can change a file and keep its ctime.
    note = cache_entry(
        "digests", digest_of([str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns])
    )
    if note.is_file():
        return note.read_text()
    digest = file_digest(file)
    with contextlib.suppress(OSError):
        write_atomically(note, digest)
    return digest
