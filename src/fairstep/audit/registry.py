"""What a rule is, and how rules are found."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from fairstep.audit import rules as rule_package

Outcome = Literal["pass", "warn", "fail", "unknown"]
Scope = Literal["case", "arm", "comparison"]


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    evidence: str
    remedy: str | None = None
    excused_by: str | None = None
    """A failure does not count against a comparison whose sides differ in this factor and no other."""


@dataclass(frozen=True)
class Rule:
    name: str
    scope: Scope
    check: Callable[[Any], Judgement | None]
    """Takes a CaseLog, a Measurement or a Comparison, by scope. None means that the rule does not apply."""

    @property
    def explanation(self) -> str:
        return inspect.getdoc(self.check) or ""


_Check = TypeVar("_Check", bound=Callable[[Any], Judgement | None])
_RULES: dict[str, Rule] = {}


def rule(name: str, scope: Scope) -> Callable[[_Check], _Check]:
    def register(check: _Check) -> _Check:
        _RULES[name] = Rule(name, scope, check)
        return check

    return register


def all_rules() -> list[Rule]:
    for module in pkgutil.iter_modules(rule_package.__path__):
        importlib.import_module(f"{rule_package.__name__}.{module.name}")
    return [_RULES[name] for name in sorted(_RULES)]
