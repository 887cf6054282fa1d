"""Durations, percentages, counts, prices and switches, as people type them. Each raises ValueError with a remedy."""

import math
import re

_NUMBER = r"((?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d{1,3})?)"
_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
}
_MULTIPLES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12, "thousand": 1e3, "million": 1e6, "billion": 1e9}


def seconds(value: object) -> float:
    """90, "90s", "1.5 min" and "1m30s" are all the same."""
    text = _text(value)
    if re.fullmatch(_NUMBER, text):
        text += "s"
    parts = re.findall(rf"{_NUMBER} ?([a-z]+) ?", text)
    if not re.fullmatch(rf"({_NUMBER} ?[a-z]+ ?)+", text) or any(unit not in _SECONDS for _, unit in parts):
        raise ValueError(f"{value!r} is not a duration. Write it like 90s, 5m or 1h.")
    return _positive(sum(float(number) * _SECONDS[unit] for number, unit in parts), value)


def fraction(value: object) -> float:
    """The forms "2%" and 0.02 are the same. A bare 2 or 0.5 could be either, and is refused."""
    match = re.fullmatch(rf"{_NUMBER} ?(%?)", _text(value))
    if not match:
        raise ValueError(f"{value!r} is not a percentage. Write it like 2%.")
    number = float(match[1])
    if not match[2] and number >= 0.5:
        raise ValueError(f"{value!r} is ambiguous. Did you mean '{value}%'?")
    if match[2] and number >= 100:
        raise ValueError(f"{value!r} is too large. It must be under 100%.")
    return number / 100 if match[2] else number


def count(value: object) -> float:
    """3000000000, "3e9", "3B" and "3,000,000,000" are all the same."""
    text = _text(value)
    if re.fullmatch(r"\d{1,3}([,_' ])\d{3}(\1\d{3})*|\d{1,3}(\.\d{3}){2,}", text):
        text = re.sub(r"\D", "", text)
    match = re.fullmatch(rf"{_NUMBER} ?([a-z]*)", text)
    if not match or match[2] not in _MULTIPLES:
        raise ValueError(f"{value!r} is not a count. Write it like 3000000, 3e6 or 3M.")
    number = _positive(float(match[1]) * _MULTIPLES[match[2]], value)
    if not math.isclose(number, round(number), rel_tol=1e-12):
        raise ValueError(f"{value!r} is not a whole number. Write it like 3000000, 3e6 or 3M.")
    return float(round(number))


def price(value: object) -> float:
    """3.67, "$3.67", "3,67 €" and "3.67/h" are all the same. The currency is the user's own business."""
    digits = r"\d+,\d\d?|(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d{1,2})?"
    match = re.fullmatch(rf"[$€£¥]? ?({digits}) ?[$€£¥]?(?: ?/ ?h(?:r|our)?)?", _text(value))
    if not match or not math.isfinite(number := float(match[1].replace(",", "."))):
        raise ValueError(f"{value!r} is not a price per hour. Write it like 3.67.")
    return number


def level(value: object) -> float:
    """1.9, "1,9" and "19e-1" are all the same. A percentage could be 99 or 0.99, and is refused."""
    text = _text(value).replace("−", "-")
    if match := re.fullmatch(rf"{_NUMBER} ?%", text):
        raise ValueError(
            f"{value!r} is ambiguous. Write {float(match[1]) / 100:g} or {match[1]}, whichever way the metric is given."
        )
    if re.fullmatch(r"-?\d+,(\d\d?|\d{4,})|-?0,\d+", text):
        text = text.replace(",", ".")
    if not re.fullmatch(rf"[+-]?{_NUMBER}", text) or not math.isfinite(float(text)):
        raise ValueError(f"{value!r} is not a number. Write it like 1.9 or 1e-3.")
    return float(text)


def truth(value: object) -> bool:
    words = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
    if _text(value) not in words:
        raise ValueError(f"{value!r} is not true or false.")
    return words[_text(value)]


def _text(value: object) -> str:
    return " ".join(str(value).lower().split())


def _positive(number: float, value: object) -> float:
    if not 0 < number < math.inf:
        raise ValueError(f"{value!r} must be more than zero, and finite.")
    return number
