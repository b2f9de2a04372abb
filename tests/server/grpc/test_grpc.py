"""npud.v1.Npu, through a client generated from npu.proto alone."""

import hashlib
import json
import queue
import sys

import grpc
import npu_pb2 as npu
import npu_pb2_grpc
import numpy as np
import pytest
from onnx import numpy_helper, parser
from waiting import eventually

Status = grpc.StatusCode


def tensor(array, **fields):
    array = np.asarray(array)
    return npu.Tensor(**{"shape": array.shape, "data": array.tobytes(), **fields})


def floats(*values, **fields):
    return tensor(np.array(values, np.float32), **fields)


def array_of(output):
    return np.frombuffer(output.data, npu.DataType.Name(output.type).lower()).reshape(output.shape)


def fails(code, words, call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **options)
    return caught.value.code() == code and words in caught.value.details()


class Client:
    def __init__(self, address, models):
        self.channel = grpc.insecure_channel(address, [("grpc.max_receive_message_length", -1)])
        self.stub = npu_pb2_grpc.NpuStub(self.channel)
        self.address, self.models, self.metadata = address, models, []

    def attached(self):
        other = Client(self.address, self.models)
        other.requests = queue.Queue()
        other.requests.put(npu.AttachRequest(name=b"attached"))
        other.stream = other.stub.Attach(iter(other.requests.get, None))
        other.metadata = [("npud-token", next(other.stream).token)]
        return other

    def detach(self):
        self.requests.put(None)
        assert list(self.stream) == []

    def call(self, method, timeout=120, **fields):
        request = getattr(npu, f"{method}Request")(**fields)
        return getattr(self.stub, method)(request, metadata=self.metadata, timeout=timeout)

    def load(self, model):
        data = model if isinstance(model, bytes) else (self.models / f"{model}.onnx").read_bytes()
        return self.call("LoadModel", model=data)

    def task(self, model):
        return self.call("CreateTask", model=self.load(model).model).task

    def forward(self, task, *inputs, **fields):
        return self.call("Forward", task=task, inputs=inputs, **fields)

    def occupy_device(self):
        """Until the client that this returns detaches."""
        other = self.attached()
        other.forward(other.task("gate"), floats(0), asynchronous=True)
        eventually(lambda: self.call("QueryLoad").waiting == 0)
        return other


@pytest.fixture
def client(start_daemon, paths):
    with start_daemon("--device", "cpu,cores=1", "--queue-depth", "2") as address:
        yield Client(address, paths.models)


def test_describes_and_runs_free_dimensions(client):
    info = client.load("free_width").info
    assert list(info.inputs[0].shape.dims) == [1, -1]
    assert not info.inputs[0].HasField("item_shape")
    task = client.task("free_width")
    for width in (3, 0, 2_000_000):
        values = np.arange(width, dtype=np.float32)[None]
        output = client.forward(task, tensor(values)).outputs[0]
        assert output.name == "y"
        np.testing.assert_array_equal(array_of(output), -values, strict=True)


def test_output_sizes_follow_the_data(client):
    task = client.task("non_zero")
    assert array_of(client.forward(task, floats(0, 5, 0, 7)).outputs[0]).tolist() == [[1], [3]]
    assert array_of(client.forward(task, floats(0, 0)).outputs[0]).shape == (0, 1)


def test_named_inputs_come_in_any_order(client):
    inputs = floats(1, 2, 3, name="c"), tensor(np.float32(2), name="a"), tensor(5, name="b")
    outputs = client.forward(client.task("scalars"), *inputs).outputs
    assert [array_of(output).tolist() for output in outputs] == [7, 10, [2, 4, 6]]


def test_loads_hundreds_of_megabytes(client):
    model = parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]>g (int64[1] i) => (float[1] y) { y = Gather(w, i) }'
    )
    weights = np.arange(80_000_000, dtype=np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    output = client.forward(client.task(model.SerializeToString()), tensor([-1])).outputs[0]
    assert array_of(output) == weights[-1]


def test_bad_requests_name_their_cause(client):
    task, wide = client.task("negate"), client.task("free_width")
    row = np.ones((1, 4), np.float32)
    for words, inputs in {
        "number of inputs": [],
        "needs 16 bytes": [tensor(row, data=b"123")],
        "is float32, not int32": [tensor(row, type=npu.INT32)],
        "has shape ?x4, not 4": [floats(1, 2, 3, 4)],
        "cannot have shape": [tensor(row, shape=[2**62, 4])],
        '"x" is missing': [tensor(row, name="z")],
    }.items():
        assert fails(Status.INVALID_ARGUMENT, words, client.forward, task, *inputs), words
    assert fails(Status.INVALID_ARGUMENT, "state one", client.forward, wide, tensor(row, shape=[]))
    assert fails(Status.INVALID_ARGUMENT, "priority", client.forward, task, tensor(row), priority=7)
    assert fails(Status.NOT_FOUND, "no block", client.forward, task, tensor(row, block=1))
    assert fails(Status.NOT_FOUND, "no device 3", client.forward, task, tensor(row), device=3)
    assert fails(Status.INVALID_ARGUMENT, "not an ONNX file", client.load, b"junk")
    client.call("Release", handle=task)
    assert fails(Status.NOT_FOUND, "no task", client.forward, task, tensor(row))


def test_an_attached_client_owns_its_handles_until_its_stream_ends(client, run):
    owner = client.attached()
    task = owner.task("gate")
    assert fails(Status.NOT_FOUND, "no task", client.forward, task, floats(1))
    assert array_of(owner.forward(task, floats(-2)).outputs[0]) == 2
    owner.detach()
    assert fails(Status.NOT_FOUND, "attach again", owner.forward, task, floats(1))
    assert json.loads(run("npuctl", "status", "--json").stdout)["models"] == []


def test_asynchronous_jobs_queue_and_are_refused_when_it_is_full(client):
    task, occupant = client.task("gate"), client.occupy_device()
    job = client.forward(task, floats(-4), asynchronous=True).job
    assert not client.call("Query", job=job).finished
    assert client.call("QueryLoad") == npu.DeviceLoad(depth=2, waiting=1, unfinished=2, rate=100)
    assert fails(
        Status.RESOURCE_EXHAUSTED, "full", client.forward, task, floats(1), asynchronous=True
    )
    assert array_of(client.forward(task, floats(-3), priority=npu.HIGH).outputs[0]) == 3
    occupant.detach()
    assert array_of(client.call("Query", job=job, wait=True).outputs[0]) == 4
    assert fails(Status.NOT_FOUND, "job", client.call, "Query", job=job)


def test_a_job_whose_deadline_passes_or_caller_leaves_never_runs(client):
    task, occupant = client.task("gate"), client.occupy_device()
    endless = floats(0)
    assert fails(Status.DEADLINE_EXCEEDED, "start", client.forward, task, endless, deadline_us=1000)
    assert fails(Status.DEADLINE_EXCEEDED, "", client.forward, task, endless, timeout=0.05)
    eventually(lambda: client.call("QueryLoad").waiting == 0)
    call = client.stub.Forward.future(npu.ForwardRequest(task=task, inputs=[endless]))
    eventually(lambda: client.call("QueryLoad").waiting == 1)
    call.cancel()
    eventually(lambda: client.call("QueryLoad").waiting == 0)
    occupant.detach()
    eventually(lambda: client.call("QueryLoad").unfinished == 0)


def test_pushes_changes_of_load(client):
    loads = client.stub.WatchLoad(npu.WatchLoadRequest(), timeout=60)
    assert next(loads).room == 2
    occupant = client.occupy_device()
    assert next(loads).rate == 50
    occupant.detach()
    assert any(load.unfinished == 0 for load in loads)
    assert fails(
        Status.NOT_FOUND, "no device", next, client.stub.WatchLoad(npu.WatchLoadRequest(device=9))
    )


def test_multiplies_matrices(client):
    task = client.call("CreateTask", mat_mul={"max_m": 9, "max_n": 99, "max_k": 999}).task
    a, b = (np.random.default_rng(n).integers(-128, 128, (n, 333), np.int8) for n in (3, 50))
    product = array_of(client.forward(task, tensor(a), tensor(b)).outputs[0])
    np.testing.assert_array_equal(product, a.astype(np.int32) @ b.T, strict=True)


def test_converts_images_and_feeds_them_to_models(client, run, paths, tmp_path):
    pixels = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    frame = npu.Tensor(data=pixels.tobytes(), image={"format": npu.BGR, "width": 3, "height": 2})
    planes = pixels.transpose(2, 0, 1)[::-1]
    wanted = {"image": {"format": npu.RGB_PLANAR, "width": 3, "height": 2}}
    task = client.call("CreateTask", convert_images={}).task
    assert client.forward(task, frame, outputs=[wanted]).outputs[0].data == planes.tobytes()

    flags = "--shape", "x=1x3x2x3", "--image", "x=rgb", "-o", tmp_path / "packed"
    run("npuctl", "pack", paths.models / "identity.onnx", *flags)
    output = client.forward(client.task((tmp_path / "packed").read_bytes()), frame).outputs[0]
    np.testing.assert_array_equal(array_of(output)[0], planes)


def test_lists_profiles_and_dumps_operators(client):
    operators = client.call("ListOperators", model=client.load("mlp").model).operators
    task, row = client.task("mlp"), tensor(np.ones((1, 64), np.float32))
    output = client.forward(task, row, profile=True, dump=[16 * 1 + 2]).outputs[0]
    steps = client.call("Profile", task=task).steps
    assert [step.name for step in steps] == [each.name for each in operators]
    assert list(client.call("Dump", task=task).tensors) == [output]
    assert fails(Status.INVALID_ARGUMENT, "no operator 2", client.forward, task, row, dump=[33])


def test_lists_devices(client):
    (device,) = client.call("ListDevices").devices
    assert (device.name, device.cores, device.load.depth) == ("cpu", 1, 2)


def test_serves_health_and_reflection(client):
    assert client.channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == b"\x08\x01"
    reflect = client.channel.stream_stream(
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
    )
    list_services = b"\x3a\x00"
    assert b"npud.v1.Npu" in next(reflect(iter([list_services])))


def test_health_turns_while_the_daemon_drains(serve):
    daemon = serve("--drain-notice", "60")
    channel = grpc.insecure_channel(daemon.grpc)
    watch = channel.unary_stream("/grpc.health.v1.Health/Watch")(b"")
    assert next(watch) == b"\x08\x01"
    daemon.process.terminate()
    assert next(watch) == b"\x08\x02"
    check = channel.unary_unary("/grpc.health.v1.Health/Check")
    assert fails(Status.NOT_FOUND, "no service", check, b"\x0a\x01x")


def test_loads_served_models_by_name_and_sent_ones_by_hash(serve, paths):
    client = Client(serve().grpc, paths.models)
    task = client.call("CreateTask", model=client.call("LoadModel", name="gate").model).task
    assert array_of(client.forward(task, floats(-1)).outputs[0]) == 1

    sha256 = hashlib.sha256((paths.models / "gather.onnx").read_bytes()).hexdigest()
    assert fails(Status.NOT_FOUND, "send its bytes", client.call, "LoadModel", sha256=sha256)
    client.load("gather")
    client.call("LoadModel", sha256=sha256, name="mine")
    assert client.call("LoadModel", name="mine").info.inputs[1].name == "i"


def test_a_task_keeps_inputs_by_number(client):
    task = client.task("negate")
    client.forward(task, tensor(np.ones((1, 4), np.float32), kept=5))
    assert (array_of(client.forward(task, npu.Tensor(kept=5)).outputs[0]) == -1).all()
    assert fails(Status.NOT_FOUND, "keeps no input", client.forward, task, npu.Tensor(kept=9))


def test_the_example(run, paths, tmp_path, monkeypatch):
    np.save(tmp_path / "x.npy", np.array([0, 1, 1], np.float32))
    monkeypatch.setenv("PYTHONPATH", str(paths.generated))
    example = paths.root / "client/examples/grpc_client.py"
    result = run(
        "npud", "--", sys.executable, example, paths.models / "non_zero.onnx", tmp_path / "x.npy"
    )
    assert result.stdout == "indices [[1], [2]]\n"
