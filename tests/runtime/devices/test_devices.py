"""Devices other than one `cpu`. tests/bench/gpu_checks.cpp has what needs a GPU."""

import shutil

import numpy as np
import openvino as intel
import pytest
from waiting import eventually

needs_intels_builds = pytest.mark.skipif(
    not intel.PLUGIN.exists(), reason="Intel builds OpenVINO's provider only for x86-64"
)


@pytest.fixture(params=["plug-in", "built in"])
def openvino(request, paths):
    """The flags for a daemon with a `cpu` device, and OpenVINO's after it."""
    if paths.sanitized:
        pytest.skip("OpenVINO loads a library in a way that sanitizers refuse")
    plugin = request.param == "plug-in"
    if plugin and not intel.ON_INTEL:
        pytest.skip("Intel's plug-in offers only Intel's processors")
    return [*intel.engine_flags(plugin), "--device", "cpu", *intel.device_flags(plugin)]


@pytest.mark.parametrize(
    ("device", "words"),
    [
        ("cuda", "has no CUDA provider"),
        ("vendor:/no/such/runtime.so", "cannot open the vendor's runtime"),
        ("vendor:libm.so.6", "does not export FH_SYS_"),
        ("provider:Nothing", "cannot open the provider Nothing"),
        ("provider:/no/such/plugin.so", "cannot open the provider /no/such/plugin.so"),
    ],
)
def test_a_missing_device_stops_the_daemon(run, device, words):
    result = run("npud", "--device", "cpu", "--device", device, "--", "true", check=False)
    assert result.returncode == 1 and words in result.stderr


@needs_intels_builds
def test_a_plugin_never_quietly_becomes_the_cpu(run):
    device = f"provider:{intel.PLUGIN},hardware=tpu"
    result = run("npud", "--device", device, "--", "true", check=False)
    offer = "hardware=cpu" if intel.ON_INTEL else "nothing"
    assert result.returncode == 1 and f"it offers {offer}" in result.stderr


@needs_intels_builds
def test_a_provider_gives_the_cpus_results(run, paths, openvino, tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(1).random((2, 3, 224, 224), np.float32))
    results = []
    for device in (0, 1):
        job = "npuctl", "run", paths.models / "mobilenet_v2.onnx", tmp_path / "x.npy"
        run("npud", *openvino, "--", *job, "--device", device, "--save", tmp_path)
        results.append(np.load(tmp_path / "0.npy"))
    np.testing.assert_allclose(*results, atol=1e-4)


@needs_intels_builds
def test_status_shows_what_fell_back_to_the_cpu(run, running, paths, openvino, tmp_path):
    (folder := tmp_path / "models").mkdir()
    for name in ("mlp", "determinant"):
        shutil.copy(paths.models / f"{name}.onnx", folder)
    with running(*openvino, "--models", folder) as daemon:
        status = eventually(daemon.status)
        assert "OpenVINO" in status["devices"][1]["engine"]
        assert {model["name"]: model["cpu_fallbacks"] for model in status["models"]} == {
            "mlp": [],
            "g": [{"device": 1, "operators": ["Det"]}],
        }
        assert "device 1 leaves part of it to the CPU: Det" in run("npuctl", "status").stdout
