"""The real Apptainer's `--nv`, with a stand-in for the driver's library."""

import os
import sys

import pytest

from fairstep.environments import apptainer
from fairstep.environments.apptainer import Apptainer
from fairstep.errors import FairstepError

pytestmark = [pytest.mark.real, pytest.mark.one_core]


def test_a_gpu_is_reached_only_if_ldconfig_lists_its_driver(containers, write, tmp_path, monkeypatch):
    if apptainer.nvidia_gpus():
        pytest.skip("this host has a real driver")
    assert Apptainer.find(gpu=True) == containers
    monkeypatch.setattr(apptainer, "nvidia_gpus", lambda: ["a GPU"])
    monkeypatch.setattr(apptainer, "_DRIVER_FILES", apptainer._DRIVER_FILES[:1])
    with pytest.raises(FairstepError, match=r"cannot reach the GPU: .*libcuda\.so\.1"):
        Apptainer.find(gpu=True)

    (library := tmp_path / "libcuda.so.1").symlink_to(sys.executable)  # It only has to be ELF.
    write("ldconfig.real", f"#!/bin/sh\necho 'libcuda.so.1 (libc6) => {library}'\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert Apptainer.find(gpu=True) == containers
