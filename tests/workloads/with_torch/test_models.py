"""The built-in workloads compute what they claim."""

import math
import random

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from fairstep.workloads import adder, bandwidth, gpt2, matmul, microgpt, polynet


def test_sums_are_right_from_both_samplers():
    generator = torch.Generator().manual_seed(0)
    for samples in (
        adder.vectorised_samples(200, 10, generator),
        adder.scalar_samples(200, 10, random.Random(0)),
    ):
        largest = 0
        for row in samples.tolist():
            a, b, total = (int("".join(map(str, digits))) for digits in (row[:10], row[11:21], row[32:21:-1]))
            assert row[10] == adder.PLUS
            assert row[21] == adder.EQUALS
            assert row[33] == adder.END
            assert len(row) == 34
            assert total == a + b
            largest = max(largest, a)
        assert largest > 10**9


def test_the_adders_shortcut_equals_full_causal_attention():
    model = adder.Adder()
    tokens = torch.randint(14, (5, 33))
    x = model.tokens[tokens] + model.position_a @ model.position_b
    shared = model.attention_norm(x) @ model.shared
    key = shared @ model.key
    x = x + F.scaled_dot_product_attention(shared @ model.query, key, key, is_causal=True) @ model.out_a @ model.out_b
    x = x + F.gelu(model.feed_norm(x) @ model.up_a @ model.up_b) @ model.down_a @ model.down_b
    torch.testing.assert_close(model(tokens), (model.final_norm(x) @ model.tokens.T)[:, -12:])


def test_the_adders_schedule():
    rates = {1_349: 0.02, 161_999: 0.002, 162_000: 0.001, 262_000: 0.0003, 312_000: 0.0001, 499_999: 0.00005}
    assert all(math.isclose(adder.learning_rate(step), rate, rel_tol=1e-6) for step, rate in rates.items())
    assert [adder.most_digits(step) for step in (1_999, 2_000, 6_999, 7_000)] == [3, 6, 6, 10]
    assert adder.exact_match(adder.Adder()) == {"exact_match": 0.0}


def test_microgpt_cannot_see_ahead():
    model, tokens = microgpt.MicroGPT(32, 2, 8), torch.randint(60, (1, 8))
    changed = tokens.clone()
    changed[0, 5] += 1
    differs = (model(tokens) - model(changed)).abs().amax(-1)[0] > 1e-6
    assert differs.tolist() == [False] * 5 + [True] * 3


def test_rotary_scores_depend_on_distance_alone():
    model = microgpt.MicroGPT(16, 1, 8)
    q, k = (x * model.cos + x.roll(8, -1) * model.sin for x in torch.randn(2, 16))
    scores = q @ k.T
    torch.testing.assert_close(scores[1:, 1:], scores[:-1, :-1], atol=1e-4, rtol=1e-4)
    assert not math.isclose(scores[0, 0], scores[3, 0], abs_tol=1e-3)


def test_the_default_corpus_can_be_learnt():
    workload = microgpt.build(batch=8)
    before, optimizer = workload.evaluate(workload.model)["perplexity"], workload.optimizer(workload.model)
    for _, batch in zip(range(200), workload.batches, strict=False):
        optimizer.zero_grad()
        workload.loss(workload.model, batch).backward()
        optimizer.step()
    assert before > 60
    assert workload.evaluate(workload.model)["perplexity"] < 20


def test_gpt2_has_its_published_size_and_declares_the_usual_flops():
    with torch.device("meta"):
        workload = gpt2.build()
    assert sum(parameter.numel() for parameter in workload.model.parameters()) == 124_439_808
    assert workload.flops == 8192 * (6 * 124_439_808 + 12 * 12 * 768 * 1024)


@pytest.mark.parametrize("seed", range(5))
def test_every_neuron_of_polynet_reaches_the_loss(seed):
    torch.manual_seed(seed)
    model = polynet.PolyNet()
    model(torch.rand(8, polynet.FEATURES)).sum().backward()
    assert all(layer.coefficients.grad.any(1).all() for layer in model.layers)


def test_polynets_terms_are_legendres_and_its_epoch_ends_in_a_short_batch():
    a, b = torch.linspace(-1, 1, 9), torch.linspace(0.9, -0.4, 9)
    wanted = np.column_stack(
        [np.polynomial.legendre.legvander(a, 3), np.polynomial.legendre.legvander(b, 3)[:, 1:], a * b]
    )
    assert polynet.legendre_terms(a, b).numpy() == pytest.approx(wanted, abs=1e-6)
    workload = polynet.build()
    assert [workload.items(batch) for batch in workload.batches] == [256] * 48 + [96]
    assert all((layer.pairs[0] != layer.pairs[1]).all() for layer in workload.model.layers)


def test_the_batched_fit_finds_each_candidates_least_squares_solution_anew_at_every_step():
    workload = polynet.build(candidates=5)
    model, optimizer = workload.model, workload.optimizer(workload.model)
    for _, pairs in zip(range(2), workload.batches, strict=False):
        loss, terms = workload.step(model, optimizer, pairs), model.terms(pairs).mT
        best = torch.linalg.lstsq(terms, model.targets.expand(5, -1)[..., None]).solution
        assert loss.item() == pytest.approx(((terms @ best)[..., 0] - model.targets).square().mean().item(), rel=1e-3)


def test_both_libraries_multiply_the_same_matrices():
    results = []
    for library in ("torch", "numpy"):
        torch.manual_seed(1)
        kernel = matmul.build(size=5, k=7, library=library)
        results.append(torch.as_tensor(kernel.prepare(torch.device("cpu"), torch.float32)()))
    torch.testing.assert_close(*results)
    assert kernel.items == 2 * 5 * 7 * 5
    assert results[0].shape == (5, 5)


@pytest.mark.parametrize(("op", "buffers"), [("copy", 2), ("add", 3), ("sum", 1)])
def test_bandwidth_counts_every_byte_that_moves(op, buffers):
    kernel = bandwidth.build(op, mib=2)
    result = kernel.prepare(torch.device("cpu"), torch.float32)()
    assert kernel.items == buffers * 2 * 2**20
    assert result.nbytes == (4 if op == "sum" else 2 * 2**20)
