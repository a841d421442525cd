"""tools/run builds the kernels that a command can use, and keeps those that exist up to date."""

import os
import shlex
import shutil
import subprocess

import pytest


def devices(project, arguments, *, built=(), driver=False):
    for name in built:
        project.write(f"build/lib/assay/plugins/{name}", "")
    # An empty file does not load, and so hides this machine's own driver. Any library loads.
    stand_in = project.write("driver/libcuda.so.1", "")
    if driver:
        shutil.copy(project.build / "examples/rms_norm.so", stand_in)
    script = project.source / "tools/lib/devices.sh"
    command = ["bash", "-euc", 'source "$0"; devices_to_build build "$@"', script]
    return subprocess.check_output(
        [*command, *shlex.split(arguments)],
        cwd=project.folder,
        env={**os.environ, "LD_LIBRARY_PATH": str(stand_in.parent)},
        text=True,
    ).strip()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", "cpu"),
        ("--accuracy --performance", "cpu"),
        ("--accuracy --plugin acme.so -k 'relu/*'", "cpu"),
        ("--accuracy --device cuda", "cpu cuda"),
        ("--accuracy --device=cuda", "cpu cuda"),
        ("--accuracy -k '*/cublas/*'", "cpu cuda"),
        ("--accuracy --cudnn", "cpu cuda"),
        ("list --hardware h100", "cpu cuda"),
        ("--accuracy --device cuda-sim", "cpu cuda-sim"),
        ("--accuracy --device=cuda-sim -k '*/cuda/*'", "cpu cuda-sim"),
        ("skiplist check", "cpu cuda cuda-sim"),
        ("--version", "cpu cuda cuda-sim"),
    ],
)
def test_without_a_driver_the_arguments_choose(project, arguments, expected):
    assert devices(project, arguments) == expected


def test_a_driver_brings_the_cuda_kernels(project):
    assert devices(project, "--accuracy", driver=True) == "cpu cuda"


@pytest.mark.parametrize(
    ("plugin", "expected"),
    [
        ("eigen.so", "cpu"),
        ("cuda.so", "cpu cuda"),
        ("cublas.so", "cpu cuda"),
        ("cudnn.so", "cpu cuda"),
        ("cuda-sim.so", "cpu cuda-sim"),
    ],
)
def test_a_plugin_that_exists_is_rebuilt(project, plugin, expected):
    assert devices(project, "--accuracy --device cpu", built=[plugin]) == expected
