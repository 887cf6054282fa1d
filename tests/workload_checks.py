"""Checks of the built-in models that need torch. test_worker.py runs this in a locked environment."""

import math
import random

import torch
from torch.nn import functional as F

from fairstep.workloads import adder, microgpt


def check_sums_are_right_from_both_samplers():
    generator = torch.Generator().manual_seed(0)
    for samples in (
        adder.vectorised_samples(200, 10, generator),
        adder.scalar_samples(200, 10, random.Random(0)),
    ):
        largest = 0
        for row in samples.tolist():
            a, b, total = (int("".join(map(str, digits))) for digits in (row[:10], row[11:21], row[32:21:-1]))
            assert (row[10], row[21], row[33], len(row), total) == (
                adder.PLUS,
                adder.EQUALS,
                adder.END,
                34,
                a + b,
            )
            largest = max(largest, a)
        assert largest > 10**9


def check_the_adders_shortcut_equals_full_causal_attention():
    model = adder.Adder()
    tokens = torch.randint(14, (5, 33))
    x = model.tokens[tokens] + model.position_a @ model.position_b
    shared = model.attention_norm(x) @ model.shared
    key = shared @ model.key
    x = x + F.scaled_dot_product_attention(shared @ model.query, key, key, is_causal=True) @ model.out_a @ model.out_b
    x = x + F.gelu(model.feed_norm(x) @ model.up_a @ model.up_b) @ model.down_a @ model.down_b
    torch.testing.assert_close(model(tokens), (model.final_norm(x) @ model.tokens.T)[:, -12:])


def check_the_adders_schedule():
    rates = {1_349: 0.02, 161_999: 0.002, 162_000: 0.001, 262_000: 0.0003, 312_000: 0.0001, 499_999: 0.00005}
    assert all(math.isclose(adder.learning_rate(step), rate, rel_tol=1e-6) for step, rate in rates.items())
    assert [adder.most_digits(step) for step in (1_999, 2_000, 6_999, 7_000)] == [3, 6, 6, 10]
    assert adder.exact_match(adder.Adder()) == {"exact_match": 0.0}


def check_microgpt_cannot_see_ahead():
    model, tokens = microgpt.MicroGPT(32, 2, 8), torch.randint(60, (1, 8))
    changed = tokens.clone()
    changed[0, 5] += 1
    differs = (model(tokens) - model(changed)).abs().amax(-1)[0] > 1e-6
    assert differs.tolist() == [False] * 5 + [True] * 3


def check_rotary_scores_depend_on_distance_alone():
    model = microgpt.MicroGPT(16, 1, 8)
    q, k = (x * model.cos + x.roll(8, -1) * model.sin for x in torch.randn(2, 16))
    scores = q @ k.T
    torch.testing.assert_close(scores[1:, 1:], scores[:-1, :-1], atol=1e-4, rtol=1e-4)
    assert not math.isclose(scores[0, 0], scores[3, 0], abs_tol=1e-3)


def check_the_default_corpus_can_be_learnt():
    workload = microgpt.build(batch=8)
    before, optimizer = workload.evaluate(workload.model)["perplexity"], workload.optimizer(workload.model)
    for _, batch in zip(range(200), workload.batches, strict=False):
        optimizer.zero_grad()
        workload.loss(workload.model, batch).backward()
        optimizer.step()
    assert before > 60
    assert workload.evaluate(workload.model)["perplexity"] < 20


if __name__ == "__main__":
    torch.manual_seed(0)
    checks = [check for name, check in list(globals().items()) if name.startswith("check_")]
    for check in checks:
        check()
    print(f"{len(checks)} checks passed")
