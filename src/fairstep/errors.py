"""Errors that are shown to the user as a message, without a traceback."""

import difflib
import errno
import io
import re
import sys
from collections.abc import Callable, Iterable

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class FairstepError(Exception):
    """Something outside the user's input went wrong, such as a download."""

    exit_code = 1

    def __str__(self) -> str:
        return printable(super().__str__())


class InputError(FairstepError):
    """A file, flag or folder that the user gave cannot be used."""

    exit_code = 2


def printable(text: str) -> str:
    """Spells out, as JSON would, the characters by which a name could steer a terminal or reverse a sentence."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def suggest(given: object, choices: Iterable[str]) -> str:
    """Name the valid choice nearest to `given`, and then all of them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if not by_folded:
        return "There is nothing to choose from."
    listing = f"Choices: {', '.join(by_folded.values())}."
    word = str(given).casefold()
    nearest = difflib.get_close_matches(word, by_folded, n=1, cutoff=0.5)
    nearest = nearest or [choice for choice in by_folded if word and word in choice]
    return f"Did you mean '{by_folded[nearest[0]]}'? {listing}" if nearest else listing


def explain(error: OSError) -> str:
    place = printable(f"{error.filename}: ") if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"{place}the disk is full. All that was measured is kept. Make room, and run the same command again."
    return f"{place}{error.strerror or error}"


def exit_status(command: Callable[[], int]) -> int:
    """The command's own, or else that of what stopped it, which is said in a line."""
    try:
        return command()
    except FairstepError as error:
        print(f"fairstep: {error}", file=sys.stderr)
        return error.exit_code
    except OSError as error:
        print(f"fairstep: {explain(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("fairstep: interrupted. All that was measured is kept, and the same command resumes.", file=sys.stderr)
        return 130


def tolerate_any_locale() -> None:
    """A "×" or a user's accented name must not be an error on a terminal that has only ASCII."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
