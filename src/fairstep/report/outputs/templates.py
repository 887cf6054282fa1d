"""The templates under report/, and what they may call. A run's text is only ever their data."""

import re
import shlex
from collections.abc import Iterable
from typing import Any

import jinja2
from jinja2.bccache import Bucket
from jinja2.filters import make_attrgetter
from markupsafe import Markup, escape

from fairstep import __version__
from fairstep.paths import asset
from fairstep.report import formats
from fairstep.report.abridging import Abridged, abridged
from fairstep.report.page import Page
from fairstep.report.text.bounds import bound_sentence
from fairstep.report.text.differences import differences, source_of
from fairstep.report.text.grids import elsewhere
from fairstep.report.text.names import timed_thing
from fairstep.report.text.projected import amount_of, chore_counts, counts_items
from fairstep.report.text.provisos import remarks_on
from fairstep.report.text.targets import change_of, outcome, steps_figure, time_figure
from fairstep.report.text.tunings import described, outcome_of, setting, worth_of
from fairstep.stats.intervals import Estimate

_FORMATS = (
    *("change", "counted", "duration", "energy", "figure", "isolated", "metric", "opening", "percent", "plain"),
    *("price", "rate_figure", "ratio_figure", "rough_time", "settings", "size", "some_of", "step_time"),
    *("aim_of", "verdict_word"),
)
_FUNCTIONS = (abridged, amount_of, bound_sentence, chore_counts, differences, remarks_on, source_of, timed_thing)
_OF_SEARCHES = (change_of, described, elsewhere, outcome, outcome_of, setting, worth_of, steps_figure, time_figure)


class _Compiled(jinja2.BytecodeCache):
    """Each page has an environment of its own, which would compile every template again."""

    def __init__(self) -> None:
        self._kept: dict[str, bytes] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(self._kept.get(bucket.key, b""))

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._kept[bucket.key] = bucket.bytecode_to_string()


_COMPILED = _Compiled()


def templates_for(page: Page) -> jinja2.Environment:
    def by_case(rows: Iterable[Any], at: str | int | None = None) -> Abridged[Any]:
        """Rows that are measurements, or that hold one at an attribute or an index."""
        of = make_attrgetter(templates, at)
        return abridged(rows, lambda row: of(row).log, lambda row: of(row) in page.results.unsound)

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(asset("report")),
        bytecode_cache=_COMPILED,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {name: getattr(formats, name) for name in _FORMATS}
    templates.filters |= {function.__name__: function for function in (*_FUNCTIONS, *_OF_SEARCHES, by_case)}
    templates.filters |= {"prose": _prose, "grouped": "{:,.0f}".format, "exact": Estimate, "command": shlex.join}
    templates.tests |= {"counting_items": counts_items}
    templates.globals |= {"page": page, "names": page.wording.names, "results": page.results, "version": __version__}
    return templates


def _prose(text: str) -> Markup:
    """Set `quoted` words and --flags as code, after escaping."""
    return Markup(re.sub(r"`([^`]+)`|(--again)", lambda match: f"<code>{match[1] or match[2]}</code>", escape(text)))
