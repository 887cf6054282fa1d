"""What a rule is, and how rules are found."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from fairstep.audit import rules as rule_package
from fairstep.errors import suggest

Outcome = Literal["pass", "warn", "fail", "unknown"]
Scope = Literal["case", "arm", "comparison"]

# Who gains from a fault.
RIVALS = "any arm compared with it"
ITSELF = "this arm"
EITHER = "either side"
NEITHER = "neither side"


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    evidence: str
    remedy: str | None = None
    excused_by: str | None = None
    """A failure does not count against a comparison whose sides differ in this factor and no other."""
    gains: str | None = None
    """Of a warning or a failure. None leaves it to the rule."""
    habit: float | str | None = None
    """How much of its fault an arm has, or which kind, where two sides that have it alike compare fairly."""
    is_work: bool = False
    """Whether the fault is a way to train, which `params` may declare, and not merely a cost."""


@dataclass(frozen=True)
class Rule:
    name: str
    scope: Scope
    function: Callable[[Any], Judgement | None]
    gains: str
    waivable: bool
    imports: bool
    """Whether another tool's log holds what it needs."""

    @property
    def explanation(self) -> str:
        return inspect.getdoc(self.function) or ""

    def check(self, subject: Any) -> Judgement | None:
        """Takes a CaseLog, a Measurement or a Comparison, by scope. None means that the rule does not apply."""
        judgement = self.function(subject)
        if judgement and judgement.outcome in ("warn", "fail") and not judgement.gains:
            return replace(judgement, gains=self.gains)
        return judgement


_Check = TypeVar("_Check", bound=Callable[[Any], Judgement | None])
_RULES: dict[str, Rule] = {}


def rule(
    name: str, scope: Scope, gains: str, waivable: bool = True, imports: bool = False
) -> Callable[[_Check], _Check]:
    def register(check: _Check) -> _Check:
        _RULES[name] = Rule(name, scope, check, gains, waivable, imports)
        return check

    return register


def all_rules() -> list[Rule]:
    for module in pkgutil.iter_modules(rule_package.__path__):
        importlib.import_module(f"{rule_package.__name__}.{module.name}")
    return [_RULES[name] for name in sorted(_RULES)]


def find_rule(name: str) -> Rule:
    """Raises ValueError with the nearest name."""
    rules = {known.name: known for known in all_rules()}
    if (found := rules.get("-".join(name.lower().replace("_", " ").split()))) is None:
        raise ValueError(f"there is no rule '{name}'. {suggest(name, rules)}")
    return found
