"""Devices other than one `cpu`. tests/bench/gpu_checks.cpp has what needs a GPU."""

import shutil

import numpy as np
import pytest
from waiting import eventually


@pytest.fixture
def openvino(paths):
    plugin = paths.deps / "openvino/onnxruntime_ep_openvino"
    plugin /= "libonnxruntime_providers_openvino_plugin.so"
    if not plugin.exists():
        pytest.skip("Intel builds its OpenVINO plug-in only for x86-64")
    return f"provider:{plugin}"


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


def test_a_plugin_never_quietly_becomes_the_cpu(run, openvino):
    result = run("npud", "--device", f"{openvino},hardware=tpu", "--", "true", check=False)
    assert result.returncode == 1 and "it offers hardware=cpu" in result.stderr


def test_a_plugin_gives_the_cpus_results(run, paths, openvino, tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(1).random((2, 3, 224, 224), np.float32))
    exact = '{"CPU": {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}}'
    results = []
    for device in ("cpu", f"{openvino},hardware=cpu,load_config={exact}"):
        job = "npuctl", "run", paths.models / "mobilenet_v2.onnx", tmp_path / "x.npy"
        run("npud", "--device", device, "--", *job, "--save", tmp_path)
        results.append(np.load(tmp_path / "0.npy"))
    np.testing.assert_allclose(*results, atol=1e-4)


def test_status_shows_what_fell_back_to_the_cpu(run, running, paths, openvino, tmp_path):
    (folder := tmp_path / "models").mkdir()
    for name in ("mlp", "determinant"):
        shutil.copy(paths.models / f"{name}.onnx", folder)
    devices = "--device", "cpu", "--device", f"{openvino},hardware=cpu"
    with running(*devices, "--models", folder) as daemon:
        status = eventually(daemon.status)
        assert "OpenVINO" in status["devices"][1]["engine"]
        assert {model["name"]: model["cpu_fallbacks"] for model in status["models"]} == {
            "mlp": [],
            "g": [{"device": 1, "operators": ["Det"]}],
        }
        assert "device 1 leaves part of it to the CPU: Det" in run("npuctl", "status").stdout
