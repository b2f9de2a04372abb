"""8-bit products are exact, here and on an emulated processor whose kernels would saturate."""

import platform
import re
import shlex
import shutil
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import onnx
import openvino as intel
import pytest
from int8_forms import S8, U8, every_form
from stock import Client
from waiting import eventually

EMULATOR = "qemu-x86_64", "-cpu", "Haswell,check=off"  # AVX2 without VNNI
UNSIGNED_BY_SIGNED = [(U8, S8, "no zero points", "initializer"), (U8, S8, "per tensor", "input")]
FEW_KINDS = [*UNSIGNED_BY_SIGNED, (S8, S8, "per tensor", "initializer")]


@pytest.fixture
def models(tmp_path):
    (folder := tmp_path / "models").mkdir()
    return folder


@pytest.fixture
def emulated(paths, spawn, models, tmp_path):
    """Starts a daemon that serves `models` without VNNI, and returns its client."""
    if platform.machine() != "x86_64":
        pytest.skip("only x86 saturates")
    if paths.sanitized:
        pytest.skip("a sanitizer's shadow memory is too large to emulate")
    if not shutil.which(EMULATOR[0]):
        pytest.skip("qemu-user is not installed")

    # A child escapes the emulator, so a copy of npud finds a script in the place of its worker.
    prefix, worker = tmp_path / "prefix", "libexec/npud/npud-worker"
    (prefix / worker).parent.mkdir(parents=True)
    words = shlex.join([*EMULATOR, str(paths.stage / worker)])
    (prefix / worker).write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    (prefix / worker).chmod(0o755)
    (prefix / "lib").symlink_to(paths.stage / "lib")
    (prefix / "bin").mkdir()
    npud = shutil.copy(paths.stage / "bin/npud", prefix / "bin")

    def start(*flags):
        # It listens on TCP, since the emulator cannot tell it a Unix peer's groups.
        places = "--listen", "127.0.0.1:0", "--models", models, "--state-dir", tmp_path / "state"
        with (log := tmp_path / "log").open("w") as file:
            process = spawn(*EMULATOR, npud, *places, *flags, stderr=file)

        def address():
            assert process.poll() is None, log.read_text()
            return re.search(r"127\.0\.0\.1:[1-9]\d*", log.read_text())

        client = Client("grpc", SimpleNamespace(grpc=eventually(address)[0]))
        eventually(lambda: client.call("is_server_ready"))
        return client

    return start


@pytest.fixture
def native(running, models):
    with ExitStack() as stack:
        flags = "--listen", "127.0.0.1:0", "--models", models
        yield lambda: Client("grpc", stack.enter_context(running(*flags)))


@pytest.fixture
def wrong(models):
    def wrong(forms, start, *flags):
        onnx.save(forms.model(), models / "forms.onnx")
        return forms.wrong(start(*flags).infer("forms", forms.inputs).as_numpy("y"))

    return wrong


def test_every_form_is_exact_on_this_processor(wrong, native):
    assert wrong(every_form(21), native) == []


def test_every_form_is_exact_without_vnni(wrong, emulated):
    assert wrong(every_form(21), emulated) == []


def test_the_first_quantised_opset_is_exact_and_stays_in_integers(wrong, emulated, tmp_path):
    assert wrong(every_form(10, UNSIGNED_BY_SIGNED), emulated) == []
    (prepared,) = (tmp_path / "state").rglob("graph.onnx")
    types = {node.op_type for node in onnx.load(prepared, load_external_data=False).graph.node}
    assert "QLinearConv" in types and "Conv" not in types


def test_what_a_provider_leaves_to_the_cpu_is_exact(wrong, emulated):
    assert wrong(every_form(21, FEW_KINDS), emulated, "--device", "provider:CPU") == []


def test_the_oldest_engine_is_exact(wrong, emulated):
    if not intel.ENGINE.exists():
        pytest.skip("Intel's build of the engine is not there")
    assert wrong(every_form(21, FEW_KINDS), emulated, *intel.engine_flags(plugin=False)) == []


def test_a_network_answers_alike_with_and_without_vnni(paths, models, emulated, native):
    shutil.copy(paths.models / "int8_network.onnx", models)
    image = np.random.default_rng(1).integers(0, 256, (1, 3, 301, 403), np.uint8)
    results = (start().infer("int8_network", {"x0": image}) for start in (emulated, native))
    np.testing.assert_array_equal(*(result.as_numpy("x5") for result in results))
