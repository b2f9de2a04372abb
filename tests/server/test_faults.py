"""Faults that take a network caller to show. faults_test.cpp has the others."""

import shutil
from contextlib import suppress
from pathlib import Path

import grpc
import numpy as np
import pytest
import tritonclient.grpc as triton
from stock import Client, refused
from waiting import eventually


def request(values):
    tensor = triton.InferInput("x", values.shape, "FP32")
    tensor.set_data_from_numpy(values)
    return [tensor]


def heap_mib(daemon):
    """Returns the heap of the daemon and of its largest worker together."""

    def of(pid):
        return int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]) / 1024

    return of(daemon.process.pid) + max(of(worker["pid"]) for worker in daemon.status()["workers"])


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


@pytest.fixture
def hostile(serve, paths, model_folder):
    """Serves a model that valid requests can abuse. The daemon must still work afterwards."""
    clients = []

    def start(model, *flags, protocol="grpc"):
        shutil.copy(paths.models / f"{model}.onnx", model_folder)
        daemon = serve(*flags)
        clients.append(Client(protocol, daemon))
        return daemon, clients[0]

    yield start
    assert clients[0].negates()


def one_box(width, batch):
    box = np.array([[0, 0, width, width]], np.float32)
    return {"x": np.ones((1, 1, 8, 8), np.float32), "boxes": box, "batch": np.array([batch])}


@pytest.mark.parametrize("protocol", ["grpc", "http"])
@pytest.mark.parametrize(
    ("model", "inputs"),
    [
        ("roi_align", one_box(4, 2**40)),
        ("einsum", {"p": np.ones((2, 0, 4), np.float32), "q": np.ones((2, 4, 3), np.float32)}),
    ],
)
def test_a_request_that_trips_the_engine_fails_at_worst_itself(hostile, protocol, model, inputs):
    daemon, client = hostile(model, protocol=protocol)
    with suppress(triton.InferenceServerException):
        client.infer(model, inputs)
    assert client.call("is_server_ready") and daemon.process.poll() is None


def test_job_memory_also_holds_for_what_an_operator_allocates_itself(hostile, paths):
    _, client = hostile("roi_align", "--job-memory", "64M")
    if paths.sanitized:
        pytest.skip("a sanitizer cannot run under a cap on memory")
    refused("exhausted", "job-memory", client.infer, "roi_align", one_box(8000, 0))
    assert client.infer("roi_align", one_box(4, 0)).as_numpy("y").shape == (1, 1, 2, 2)


def test_a_long_operator_ends_when_its_caller_gives_up(hostile):
    daemon, client = hostile("suppress")
    corners = np.arange(0, 2_000_000, 2, dtype=np.float32)[None, :, None]
    boxes = corners + np.array([0, 0, 1, 1], np.float32)
    inputs = {"boxes": boxes, "scores": np.ones((1, 1, 1_000_000), np.float32)}
    refused("late", "", client.infer, "suppress", inputs, client_timeout=1)
    eventually(lambda: daemon.load()["unfinished"] == 0)


def test_malformed_text_does_not_reach_the_log(serve):
    daemon = serve("--log-level", "info")
    with (
        grpc.insecure_channel(daemon.grpc) as channel,
        pytest.raises(grpc.RpcError, match="malformed"),
    ):
        channel.unary_unary("/npud.v1.Npu/LoadModel")(b"\x1a\x01\xff")
    assert "UTF-8" not in daemon.log.read_text()
