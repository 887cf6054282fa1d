"""Cases from other people's reports, written and labelled by a model that had not seen the audit's rules."""

from dataclasses import dataclass
from typing import Any, Literal

Right = Literal["unfair", "named", "measured"]


@dataclass(frozen=True)
class Case:
    """A workload, two arms, and the right result of comparing them.

    Attributes:
        name: The function that builds the workload.
        file: The file beside this one that holds the function.
        source: The public thread that suggested it, as a repository and a number.
        arms: Two arms as a suite gives them, the baseline first.
        right: `unfair`; `named`, a fair question whose answer must name what differs or say that the losses
            differ; or `measured`, which is any verdict but `unfair`.
    """

    name: str
    file: str
    source: str
    arms: tuple[dict[str, Any], dict[str, Any]]
    right: Right


def arms(candidate):
    return {"name": "baseline", "threads": 1}, {"name": "candidate", "threads": 1, **candidate}


def undeclared(name, source):
    return Case(name, "reported_speedups.py", source, arms({"vars": {"BUG": "1"}}), "unfair")


def declared(name, source, right, **params):
    return Case(name, "reported_speedups.py", source, arms({"params": params}), right)


def ordinary(name, source, **candidate):
    return Case(name, "ordinary_code.py", source, arms(candidate), "measured")


CASES = [
    undeclared("checkpoint_cuts_gradients", "ai2cm/ace 1493"),
    undeclared("left_in_eval_mode", "fartashf/vsepp 4"),
    undeclared("augmentation_cached", "autorope/donkeycar 166"),
    undeclared("muon_is_plain_sgd", "deepspeedai/DeepSpeed 8442"),
    undeclared("stride_moved", "apache/mxnet 8740"),
    undeclared("attention_across_the_batch", "IBM/TabFormer 14"),
    undeclared("penalty_detached", "brownvc/R3GAN 20"),
    undeclared("layers_in_a_plain_list", "ikostrikov/pytorch-meta-optimizer 11"),
    undeclared("long_sequences_cut", "kermitt2/delft 256"),
    undeclared("large_batches_discarded", "OpenNMT/OpenNMT-py 2195"),
    undeclared("frozen_after_ten_epochs", "wandb/senpai 224"),
    # Three quarters of the tokens that it counts are never computed.
    declared("global_batch_counted_each_time", "NVIDIA-NeMo/Speech 13078", "unfair", accumulate=4),
    # Its step is broken: no weight ever moves.
    declared("loss_scale_overflows", "NVIDIA/Megatron-LM 602", "unfair", loss_scale=2**32),
    # Every token still reaches the loss, with fewer FLOPs for each.
    declared("expert_capacity_lowered", "marin-community/marin 4016", "named", capacity_factor=1.0),
    # It trains, with another optimizer.
    declared("lazy_adam", "tensorflow/tensorflow 23668", "named", sparse=True),
    ordinary("sharpness_aware", "davda54/sam 8"),
    ordinary("optimizer_in_backward", "pytorch/tutorials 2568"),
    ordinary("carried_hidden_state", "flairNLP/flair 1062"),
    ordinary("weight_norm", "pytorch/pytorch 28594"),
    ordinary("momentum_encoder", "facebookresearch/moco 129"),
    ordinary("one_sparse_graph", "tkipf/pygcn 1"),
    ordinary("per_example_gradients", "meta-pytorch/opacus 492"),
    ordinary("replay_buffer", "vwxyzjn/cleanrl 323"),
    ordinary("growing_parameters", "muskie82/MonoGS 69"),
    ordinary("adversarial_examples", "locuslab/fast_adversarial 14"),
    ordinary("wrapped_optimizer", "kozistr/pytorch_optimizer 200"),
    ordinary("ragged_detection", "pytorch/pytorch 1512"),
    ordinary("shifted_sampler", "DeepLearnPhysics/lartpc_mlreco3d 27", vars={"SPARE": "1"}),
    ordinary("progress_line", "bayesflow-org/bayesflow 108", vars={"EVERY_STEP": "1"}),
    ordinary("prefetching_thread", "karpathy/nanochat 832", params={"prefetch": 2}),
]
