"""Whether an arm learned less than another, where their `train_steps` measured that."""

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


@dataclass(frozen=True)
class Shortfall:
    arm: Measurement
    rival: Measurement
    metric: str


def shown_metrics(m: Measurement) -> dict[str, float | None]:
    """What its `evaluate` returned, or failing that its training loss."""
    return {name: value for name, value in m.metrics.items() if name != TRAINING_LOSS} or m.metrics


def shortfall(m: Measurement, rivals: Iterable[Measurement]) -> Shortfall | None:
    """Against the rival that did best. Where no name of a metric tells which way is better, the training loss does."""
    others = [rival for rival in rivals if rival is not m]
    for metric in [name for name in shown_metrics(m) if _sign(name)] or {TRAINING_LOSS} & set(m.metrics):
        scores = {rival: _sign(metric) * value for rival in others if (value := rival.metrics.get(metric)) is not None}
        if not scores:
            continue
        best, own = max(scores, key=scores.__getitem__), m.metrics[metric]
        if own is None or _sign(metric) * own < scores[best] - WORSE_BY * abs(scores[best]):
            return Shortfall(m, best, metric)
    return None


def _sign(metric: str) -> int:
    """1 if more is better, -1 if less is, and 0 if its name does not say."""
    words = set(re.findall(r"f1|[a-z]+", metric.lower()))
    return bool(words & _HIGHER_IS_BETTER) - bool(words & _LOWER_IS_BETTER)
