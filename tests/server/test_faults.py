"""Faults that take a network caller to show. faults_test.cpp has the others."""

import shutil
import urllib.error
import urllib.request
from pathlib import Path

import grpc
import numpy as np
import pytest
import tritonclient.grpc as triton
from waiting import eventually


def request(values):
    tensor = triton.InferInput("x", values.shape, "FP32")
    tensor.set_data_from_numpy(values)
    return [tensor]


def heap_mib(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) / 1024


def test_memory_levels_off_over_ten_thousand_shapes(serve, paths, model_folder):
    if paths.sanitized:
        pytest.skip("a sanitizer holds freed memory back")
    shutil.copy(paths.models / "outer_sum.onnx", model_folder)
    daemon = serve("--job-memory", "32M")
    client = triton.InferenceServerClient(daemon.grpc)
    shapes = [(rows, columns) for rows in range(1, 101) for columns in range(1, 101)]
    levels = []
    for part in np.array_split(np.random.default_rng(1).permutation(shapes), 4):
        for shape in part:
            total = client.infer("outer_sum", request(np.ones(shape, np.float32))).as_numpy("y")
            assert total == 2 * shape[0] * shape[1] ** 2
        levels.append(heap_mib(daemon))
    assert levels[-1] < levels[0] + 32
    with pytest.raises(triton.InferenceServerException, match="job-memory"):
        client.infer("outer_sum", request(np.ones((1, 4000), np.float32)))
    assert client.infer("outer_sum", request(np.ones((1, 2), np.float32))).as_numpy("y") == 8


def test_health_turns_when_the_device_hangs(serve, paths, model_folder):
    shutil.copy(paths.models / "hangs.onnx", model_folder)
    daemon = serve("--run-time-limit", "1", "--drain-notice", "100")
    client = triton.InferenceServerClient(daemon.grpc)
    assert client.is_server_ready()
    client.async_infer("hangs", request(np.ones(1, np.float32)), lambda result, error: None)
    eventually(lambda: not client.is_server_ready())
    with pytest.raises(urllib.error.HTTPError, match="503"):
        urllib.request.urlopen(f"http://{daemon.http}/v2/health/ready")
    assert "cannot be stopped" in daemon.log.read_text()
    daemon.process.kill()


def test_malformed_text_does_not_reach_the_log(serve):
    daemon = serve("--log-level", "info")
    with (
        grpc.insecure_channel(daemon.grpc) as channel,
        pytest.raises(grpc.RpcError, match="malformed"),
    ):
        channel.unary_unary("/npud.v1.Npu/LoadModel")(b"\x1a\x01\xff")
    assert "UTF-8" not in daemon.log.read_text()
