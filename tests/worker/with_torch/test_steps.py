"""Precision, evaluation, compilation and the census, on the CPU."""

import json

import pytest
import torch
from torch import nn
from torch._inductor import async_compile, config
from trained import SIZES, squared_error, started, toy

from fairstep.worker.program import UnsupportedError
from fairstep.worker.timing import compiling
from fairstep.worker.training import precision
from fairstep.worker.training.portable import PortableRandomness
from fairstep.workloads import encoder


@pytest.mark.parametrize(("dtype", "wanted"), [("bf16", torch.bfloat16), ("fp16", torch.float16)])
def test_autocast_reaches_the_model_and_changes_the_losses_only_by_rounding(dtype, wanted):
    workload, seen = toy(clip_norm=0.5), set()
    workload.model.register_forward_hook(lambda _, __, out: seen.add(out.dtype))
    steps = started(workload, dtype=dtype).run(10)
    assert seen == {wanted}
    assert steps.loss == pytest.approx(started(toy(clip_norm=0.5)).run(10).loss, rel=0.03)
    assert steps.state.loss_scale == (precision.FIRST_LOSS_SCALE if dtype == "fp16" else None)


def test_loss_scaling_saves_gradients_that_fp16_would_lose():
    workload = toy(loss=lambda model, batch: 1e-8 * squared_error(model, batch))
    started(workload, dtype="fp16").run(1)
    assert workload.model[2].weight.grad.abs().min() > 0


@pytest.mark.parametrize(
    ("has", "cap", "native"),
    [
        ("avx512_bf16", None, ["fp32", "bf16"]),
        ("avx512_bf16", "avx512_core_bf16", ["fp32", "bf16"]),
        ("avx512_bf16", "AVX512_CORE", ["fp32"]),
        ("avx2", None, ["fp32"]),
    ],
)
def test_a_dtype_is_refused_unless_the_processor_has_it_and_may_use_it(monkeypatch, has, cap, native):
    monkeypatch.setattr(precision, "_cpu_has", lambda instructions: instructions == has)
    if cap:
        monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", cap)
    assert precision.native_dtypes(None) == native
    with pytest.raises(UnsupportedError, match="no fp16 instructions"):
        precision.use_dtype("fp16", None)


def test_an_evaluation_changes_no_weight_keeps_no_graph_and_drops_nothing():
    model = nn.Sequential(nn.Linear(16, 1), nn.Dropout(0.5))
    steps = started(toy(model=model, accumulate=4), task="eval").run(2 * len(SIZES))
    assert steps.loss[: len(SIZES)] == steps.loss[len(SIZES) :]
    assert steps.items == SIZES * 2
    assert model[0].weight.grad is None


def test_a_gpus_dropout_draws_the_cpus_mask_in_the_parity_check():
    x, results = torch.randn(5, 7), []
    for drop in (lambda: nn.functional.dropout(x, 0.3), lambda: torch.native_dropout(x, 0.3, True)[0]):
        torch.manual_seed(0)
        with PortableRandomness():
            results.append(drop())
    torch.testing.assert_close(*results)


def test_a_model_may_be_laid_out_on_the_meta_device_as_from_pretrained_does():
    with PortableRandomness(), torch.device("meta"):
        model = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 3))
    assert all(parameter.is_meta for parameter in model.parameters())


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
@pytest.mark.parametrize("dropout", [0, 0.5])
def test_an_rnn_with_dropout_is_kept_from_cudnn_in_the_parity_check(kind, dropout):
    """cuDNN has a generator of its own."""
    seen = set()

    class Noting(PortableRandomness):
        def __torch_dispatch__(self, *call, **named):
            seen.add(torch.backends.cudnn.enabled)
            return super().__torch_dispatch__(*call, **named)

    layers, x = kind(4, 4, 2, dropout=dropout), torch.ones(3, 2, 4)
    with Noting().stepping():
        layers(x)
    assert (False in seen) == bool(dropout)
    assert torch.backends.cudnn.enabled is True


def test_compiled_steps_say_so_and_a_late_recompile_is_marked(monkeypatch, tmp_path):
    """With a backend that skips the C++ compiler. test_end_to_end.py has the real one."""
    monkeypatch.setattr(torch._dynamo, "lookup_backend", lambda _: lambda graph, inputs: graph.forward)
    torch._dynamo.reset()
    steps = started(toy(), mode="compile", cache=str(tmp_path)).run(10)
    assert steps.path == "compile"
    assert steps.compiled_in == [0, 6]
    assert steps.helpers == 0
    assert steps.loss == pytest.approx(started(toy()).run(10).loss, rel=1e-5)
    with torch.compiler.set_stance("force_eager"):
        assert started(toy(), mode="compile").run(3).path == "eager"


def test_a_trial_that_finds_its_code_compiled_starts_no_compile_workers(tmp_path):
    with config.patch(compile_threads=4):
        compiling.noting_backend(print, str(tmp_path))
        assert async_compile.get_compile_threads() == 4
        (tmp_path / "fxgraph").mkdir()
        compiling.noting_backend(print, str(tmp_path))
        assert not async_compile.AsyncCompile.use_process_pool()


@pytest.mark.parametrize(("task", "passes"), [("train", 3), ("eval", 1)])
def test_the_census_of_a_transformer_agrees_with_the_usual_formula(task, passes):
    width, layers, tokens = 192, 4, 256
    per_token = 2 * (12 * layers * width**2 + 16_384 * width) + 4 * layers * tokens * width
    counted = started(encoder.build(batch=1), task=task).take_census()
    assert counted.flops == pytest.approx(passes * per_token * tokens, rel=0.015)
    assert counted.items == tokens


def test_the_census_counts_operations_and_their_bytes():
    model = nn.Linear(100, 50, bias=False)
    workload = toy(model=model, batches=[torch.ones(10, 100)], loss=lambda model, x: model(x).sum(), items=10)
    counted = started(workload, task="eval").take_census()
    assert counted.operations == 2
    assert counted.flops == 2 * 10 * 100 * 50 + 500
    assert counted.moved_bytes == 4 * ((1000 + 5000 + 500) + (500 + 1))


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_a_recurrent_layer_is_counted_by_its_products(kind):
    model, rows = kind(128, 128, 2), torch.ones(20, 8, 128, requires_grad=True)
    counted = started(toy(model=model, batches=[rows], loss=lambda model, x: model(x)[0].sum(), items=1)).take_census()
    assert counted.flops == pytest.approx(6 * 160 * sum(p.numel() for p in model.parameters()), rel=0.05)


@pytest.mark.filterwarnings("ignore:Sparse CSR")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_a_sparse_product_counts_its_nonzeros_and_making_the_batch_counts_nothing(layout):
    links = torch.eye(1000).to_sparse(layout=layout)
    batches = (torch.ones(1000, 8).exp() for _ in range(9))
    workload = toy(batches=batches, loss=lambda _, x: (links @ x).sum(), items=1)
    assert 2 * 8000 <= started(workload, task="eval").take_census().flops <= 4 * 8000


def test_an_evaluation_can_be_timed_whatever_it_returns():
    training = started(toy(evaluate=lambda model: None))
    assert training.time_chore("evaluation").seconds > 0
    with pytest.raises(TypeError, match="numbers by name"):
        training.evaluate()


def test_a_trace_is_in_the_format_that_perfetto_opens(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    events = json.loads((tmp_path / started(toy()).trace(3).file).read_text())["traceEvents"]
    spans = [event["name"] for event in events if event["ph"] == "X" and event["dur"] > 0]
    assert spans.count("step") == 3
    assert spans.count("aten::addmm") == 6
