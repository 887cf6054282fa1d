"""Whether an arm learned less than another, where their `train_steps` measured that."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from fairstep.analysis.measurements import Measurement

WORSE_BY = 0.02
TRAINING_LOSS = "training_loss"
_LOWER_IS_BETTER = {
    "loss",
    "error",
    "err",
    "perplexity",
    "ppl",
    "nll",
    "mse",
    "rmse",
    "mae",
    "wer",
    "cer",
    "bpb",
    "bpc",
}
_HIGHER_IS_BETTER = {"accuracy", "acc", "f1", "auc", "auroc", "bleu", "rouge", "precision", "recall", "reward", "match"}
_NO_QUALITY = {"scale", "weight", "time", "steps"}


@dataclass(frozen=True)
class Shortfall:
    arm: Measurement
    rival: Measurement
    metric: str
    is_clear: bool
    """Not if the metric's name does not say which way is better, if another metric disagrees, or if steps differ."""


def shown_metrics(m: Measurement) -> dict[str, float | None]:
    """What its `evaluate` returned, or failing that its training loss."""
    return {name: value for name, value in m.metrics.items() if name != TRAINING_LOSS} or m.metrics


def shortfall(m: Measurement, rivals: Iterable[Measurement]) -> Shortfall | None:
    """A clear one if there is any, and then the largest."""
    gaps: dict[Shortfall, float] = {}
    for rival in (rival for rival in rivals if rival is not m):
        worse = _worse(m, rival)
        is_alike = m.arm.train_steps == rival.arm.train_steps and not _worse(rival, m)
        gaps |= {Shortfall(m, rival, metric, is_alike): gap for metric, gap in worse.items()}
    return max(gaps, key=lambda one: (one.is_clear, gaps[one]), default=None)


def _worse(m: Measurement, rival: Measurement) -> dict[str, float]:
    """The metrics in which it is worse, or may be, each with its gap. Those of known direction decide, if any."""
    shared = {name: own for name, own in shown_metrics(m).items() if rival.metrics.get(name) is not None}
    judged = [name for name in shared if _sign(name) or shared[name] is None] or shared
    gaps = {}
    for name in judged:
        own, other = shared[name], rival.metrics[name] or 0.0
        if own is None:
            gaps[name] = math.inf
        elif (gap := _sign(name) * (other - own) if _sign(name) else abs(other - own)) > WORSE_BY * abs(other):
            gaps[name] = gap / max(abs(own), abs(other))
    return gaps


def _sign(metric: str) -> int:
    """1 if more is better, -1 if less is, and 0 if its name does not say."""
    words = set(re.findall(r"f1|[a-z]+", metric.lower()))
    return 0 if words & _NO_QUALITY else bool(words & _HIGHER_IS_BETTER) - bool(words & _LOWER_IS_BETTER)
