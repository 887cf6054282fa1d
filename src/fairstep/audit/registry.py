"""What a rule is, and how rules are found."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit import rules as rule_package
from fairstep.errors import suggest
from fairstep.records.capabilities import Capability
from fairstep.records.run import CaseLog
from fairstep.registries import import_all

Outcome = Literal["pass", "warn", "fail", "unknown"]
Scope = Literal["case", "arm", "comparison"]
Subject = CaseLog | Measurement | Comparison
"""What a rule of each scope is given."""

# Who gains from a fault.
RIVALS = "any arm compared with it"
ITSELF = "this arm"
EITHER = "either side"
NEITHER = "neither side"
OTHER_HOSTS = "any other host"


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    evidence: str
    """What happened, in plain words. One about an arm opens with "It" or "Its", for which `about` puts its name."""
    remedy: str | None = None
    excused_by: str | None = None
    """A failure does not count against a comparison whose sides differ in this factor and no other."""
    gains: str | None = None
    """Of a warning or a failure. None leaves it to the rule."""
    habit: float | str | None = None
    """How much of its fault an arm has, or which kind, where two sides that have it alike compare fairly."""
    is_work: bool = False
    """Whether the fault is a way to train, which `params` may declare, and not merely a cost."""
    cost: float | None = None
    """The share of the arm's time that goes on what the rule looks for, where that is known. A pass has it too."""
    variables: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The environment variables that the remedy sets."""


def about(subject: str, evidence: str) -> str:
    """The evidence with its subject named, such as "lora" or "Each side"."""
    first, _, rest = evidence.partition(" ")
    return {"It": f"{subject} {rest}", "Its": f"{subject}'s {rest}"}.get(first, f"{subject}: {evidence}")


@dataclass(frozen=True)
class Rule:
    name: str
    scope: Scope
    function: Callable[[Any], Judgement | None]
    gains: str
    topic: str
    """What it looks at, in a few plain words that can follow "whether"."""
    waivable: bool
    needs: Sequence[Capability]
    """It applies only where every arm that it would judge has all of these."""
    needs_times: bool
    """Whether it passes over an arm that failed or was skipped, and a case that timed nothing."""

    @property
    def explanation(self) -> str:
        return inspect.getdoc(self.function) or ""

    def check(self, subject: Subject) -> Judgement | None:
        """None means that the rule does not apply."""
        if isinstance(subject, CaseLog):
            arms = list(subject.capabilities.values())
            has_times = bool(subject.attempt) and any(t.finished and t.blocks_of("timed") for t in subject.trials)
        else:
            sides = subject.sides if isinstance(subject, Comparison) else [subject]
            arms, has_times = [side.capabilities for side in sides], all(side.ok for side in sides)
        if self.needs_times and not has_times:
            return None
        if not all(getattr(arm, capability) for arm in arms for capability in self.needs):
            return None
        judgement = self.function(subject)
        if judgement and judgement.outcome in ("warn", "fail") and not judgement.gains:
            return replace(judgement, gains=self.gains)
        return judgement


_Check = TypeVar("_Check", bound=Callable[[Any], Judgement | None])
_RULES: dict[str, Rule] = {}


def rule(
    name: str,
    scope: Scope,
    gains: str,
    topic: str,
    waivable: bool = True,
    needs: Sequence[Capability] = (),
    needs_turns: bool = True,
    needs_times: bool = True,
) -> Callable[[_Check], _Check]:
    """Unless told otherwise a rule needs `takes_turns` too, without which an arm has no trials and no `execution`."""
    needs = [*needs, "takes_turns"] if needs_turns else needs

    def register(check: _Check) -> _Check:
        _RULES[name] = Rule(name, scope, check, gains, topic, waivable, needs, needs_times)
        return check

    return register


def all_rules() -> list[Rule]:
    import_all(rule_package.__name__)
    return [_RULES[name] for name in sorted(_RULES)]


def find_rule(name: str) -> Rule:
    """Raises ValueError with the nearest name."""
    rules = {known.name: known for known in all_rules()}
    if (found := rules.get("-".join(name.lower().replace("_", " ").split()))) is None:
        raise ValueError(f"there is no rule '{name}'. {suggest(name, rules)}")
    return found
