"""The Open Inference Protocol, through its ecosystem's stock clients."""

import json
import os
import queue
import shutil
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from stock import ONES, Client, fetch, refused
from tritonclient.grpc import service_pb2, service_pb2_grpc
from waiting import eventually

NEGATE = {"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 4], "data": [1, 2, 3, 4]}]}
TYPES = [
    "float32",
    "float16",
    "float64",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "uint32",
    "int64",
    "uint64",
    "bool",
]


@pytest.fixture(params=["grpc", "http"])
def protocol(request):
    return request.param


def changed(**fields):
    return {"inputs": [{**NEGATE["inputs"][0], **fields}]}


def save_scaler(path, factor, **options):
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]>'
        "g (float[1, 4] x) => (float[1, 4] y) { y = Mul(x, w) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(ONES * factor, "w"))
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, **options)


def factor_of(client, name, version=""):
    return client.infer(name, {"x": ONES}, model_version=version).as_numpy("y")[0, 0]


def test_describes_itself_and_its_models(serve, protocol):
    client = Client(protocol, serve())
    assert client.call("is_server_live") and client.call("is_server_ready")
    assert client.call("is_model_ready", "negate", "1") and not client.call("is_model_ready", "no")
    assert client.ask("get_server_metadata")["name"] == "npud"
    metadata = client.ask("get_model_metadata", "negate")
    (x,) = metadata["inputs"]
    assert (metadata["versions"], x["name"], x["datatype"]) == (["1"], "x", "FP32")
    config = client.ask("get_model_config", "negate")
    (y,) = config.get("config", config)["output"]
    assert list(map(int, x["shape"] + y["dims"])) == [-1, 4, -1, 4]
    assert y["data_type"] == "TYPE_FP32"


def test_carries_every_type_and_gives_the_outputs_asked_for(serve, protocol, model_folder):
    names = [
        onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(t))).lower()
        for t in TYPES
    ]
    inputs = ", ".join(f"{kind}[n, 2] in{i}" for i, kind in enumerate(names))
    outputs = ", ".join(f"{kind}[2, n] out{i}" for i, kind in enumerate(names))
    nodes = " ".join(f"out{i} = Transpose(in{i})" for i in range(len(names)))
    text = f'<ir_version: 10, opset_import: ["": 21]> g ({inputs}) => ({outputs}) {{ {nodes} }}'
    onnx.save(onnx.parser.parse_model(text), model_folder / "all types.onnx")
    client = Client(protocol, serve())

    def extremes(kind):
        if kind == "bool":
            return np.array([[True, False]])
        limits = np.finfo(kind) if "float" in kind else np.iinfo(kind)
        return np.array([[limits.min, limits.max]], kind)

    arrays = {f"in{i}": extremes(kind) for i, kind in reversed(list(enumerate(TYPES)))}
    result = client.infer("all types", arrays, request_id='a "quoted" é')
    for name, array in arrays.items():
        assert np.array_equal(result.as_numpy(name.replace("in", "out")), array.T), name
    response = result.get_response(**({"as_json": True} if client.grpc else {}))
    assert response["id"] == 'a "quoted" é'

    wanted = [client.module.InferRequestedOutput(name) for name in ("out3", "out0")]
    result = client.infer("all types", arrays, outputs=wanted)
    assert result.as_numpy("out1") is None and result.as_numpy("out3").dtype == np.int8
    if client.grpc:
        return
    half = {"in1": arrays.pop("in1")}
    mixed = client.inputs(arrays, binary_data=False) + client.inputs(half)
    wanted = [client.module.InferRequestedOutput(f"out{i}", binary_data=i == 1) for i in range(12)]
    result = client.call("infer", "all types", mixed, outputs=wanted)
    for name, array in {**arrays, **half}.items():
        assert np.array_equal(result.as_numpy(name.replace("in", "out")), array.T), name


def test_shapes_are_per_request_and_outputs_may_be_empty(serve, protocol, model_folder, paths):
    for name in ("non_zero", "scalars"):
        shutil.copy(paths.models / f"{name}.onnx", model_folder)
    client = Client(protocol, serve())
    for values, found in (([0, 5, 5], [[1], [2]]), ([0], np.zeros((0, 1)))):
        result = client.infer("non_zero", {"x": np.array(values, np.float32)})
        assert np.array_equal(result.as_numpy("indices"), found)
    scalars = {"a": np.array(2, np.float32), "b": np.array(3), "c": np.ones(3, np.float32)}
    assert client.infer("scalars", scalars).as_numpy("sum") == 5


def test_runs_an_image_model(serve, protocol, model_folder, paths, run, tmp_path):
    shutil.copy(paths.models / "mobilenet_v2.onnx", model_folder)
    client = Client(protocol, serve())
    image = np.random.default_rng(1).random((1, 3, 224, 224), np.float32)
    np.save(tmp_path / "x.npy", image)
    run("npuctl", "run", model_folder / "mobilenet_v2.onnx", tmp_path / "x.npy", "--save", tmp_path)
    (output,) = client.ask("get_model_metadata", "mobilenet_v2")["outputs"]
    scores = client.infer("mobilenet_v2", {"image": image}).as_numpy(output["name"])
    assert scores.std() > 0 and np.allclose(scores, np.load(tmp_path / "0.npy"), atol=1e-4)


@pytest.fixture(scope="module")
def transformer():
    import huggingface_hub

    try:
        return huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except OSError as error:
        pytest.skip(f"Xenova/all-MiniLM-L6-v2 cannot be fetched: {error}")


def test_runs_a_transformer_at_any_batch_and_length(serve, model_folder, transformer):
    (model_folder / "minilm.onnx").symlink_to(transformer)
    daemon, reference = serve(), ReferenceEvaluator(transformer)
    for protocol, shape in (("grpc", (1, 7)), ("http", (3, 19)), ("grpc", (2, 64))):
        ids = np.random.default_rng(2).integers(1000, 20000, shape)
        arrays = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        states = Client(protocol, daemon).infer("minilm", arrays).as_numpy("last_hidden_state")
        assert states.shape == (*shape, 384)
        assert np.allclose(states, reference.run(None, arrays)[0], atol=1e-3)


def test_streams(serve):
    client, answers = Client("grpc", serve()), queue.Queue()
    client.stock.start_stream(lambda result, error: answers.put(error or result.as_numpy("y")))
    for model in ("absent", "negate"):
        client.stock.async_stream_infer(model, client.inputs({"x": ONES}))
    client.stock.stop_stream()
    assert "absent" in str(answers.get()) and (answers.get() == -1).all()


def test_takes_typed_contents_and_nested_json(serve):
    daemon = serve()
    request = service_pb2.ModelInferRequest(model_name="negate")
    request.inputs.add(name="x", datatype="FP32", shape=[1, 4]).contents.fp32_contents[:] = [1] * 4
    request.parameters["priority"].int64_param = 1
    request.parameters["unheard_of"].string_param = "x"
    stub = service_pb2_grpc.GRPCInferenceServiceStub(grpc.insecure_channel(daemon.grpc))
    assert stub.ModelInfer(request).raw_output_contents == [(-ONES).tobytes()]

    for body in (changed(data=[[1, 2.0, 3, 4]]), b"\xef\xbb\xbf" + json.dumps(NEGATE).encode()):
        status, answer = fetch(daemon, "/v2/models/negate/versions/1/infer", body)
        assert (status, answer["outputs"][0]["data"]) == (200, [-1, -2, -3, -4])


def test_bad_requests_name_their_cause(serve, protocol, model_folder, paths):
    shutil.copy(paths.models / "gather.onnx", model_folder)
    client = Client(protocol, serve())
    for kind, words, model, arrays, options in [
        ("unknown", 'served as "absent"', "absent", {"x": ONES}, {}),
        ("unknown", 'no version "2"', "negate", {"x": ONES}, {"model_version": "2"}),
        ("invalid", 'no input "z"; it has "x"', "negate", {"z": ONES}, {}),
        ("invalid", '"x" is missing', "gather", {"i": np.zeros(1, np.int64)}, {}),
        ("invalid", "float32, not int32", "negate", {"x": ONES.astype(np.int32)}, {}),
        ("invalid", "shape ?x4, not 4x1", "negate", {"x": ONES.T}, {}),
        ("invalid", "none is given", "negate", {"x": np.array(1, np.float32)}, {}),
        ("invalid", '"BYTES" is not one of', "negate", {"x": np.array([b"a"], object)}, {}),
        ("unknown", "no device 3", "negate", {"x": ONES}, {"parameters": {"device": 3}}),
    ]:
        assert refused(kind, words, client.infer, model, arrays, **options)
    (x,) = client.inputs({"x": ONES})
    assert refused("invalid", "twice", client.call, "infer", "negate", [x, x])
    for shape, words in (
        ([2, 4], "needs 32 bytes"),
        ([2**62, 4], "cannot have"),
        ([-1, 4], "cannot have"),
    ):
        assert refused("invalid", words, client.call, "infer", "negate", [x.set_shape(shape)])
    output = client.module.InferRequestedOutput
    assert refused("invalid", 'no output "z"', client.negates, outputs=[output("z")])
    assert refused(
        "unsupported", "classification", client.negates, outputs=[output("y", class_count=2)]
    )
    assert client.negates()


def test_bad_http_requests_name_their_cause(serve):
    daemon, route = serve("--max-request-size", "1M"), "/v2/models/negate/infer"
    binary = json.dumps(changed(parameters={"binary_data_size": 16})).encode()
    length = "Inference_Header_Content_Length"
    for status, words, body, headers in [
        (400, "not a JSON object", b'{"inputs": [', {}),
        (400, "not a JSON object", b'{"inputs":' + b"[" * 100_000 + b"]" * 100_000 + b"}", {}),
        (400, "not a JSON object", b'{"id": "\xff"}', {}),
        (400, '"inputs" must be an array', {}, {}),
        (400, "a dimension must be a whole number", changed(shape=[1.5, 4]), {}),
        (400, 'holds "a"', changed(data=["a"]), {}),
        (400, "holds 300", changed(datatype="INT8", data=[300]), {}),
        (400, "holds -1", changed(datatype="UINT32", data=[-1]), {}),
        (400, "only as raw bytes", changed(datatype="FP16"), {}),
        (400, "but has 12", changed(data=[1, 2, 3]), {}),
        (400, '"timeout" must be', {**NEGATE, "parameters": {"timeout": -1}}, {}),
        (400, "15 bytes are left", binary + bytes(15), {length: len(binary)}),
        (400, "belong to no input", binary + bytes(17), {length: len(binary)}),
        (400, "must be a number", binary, {length: len(binary) + 1}),
        (413, "max-request-size", bytes(2**21), {}),
        (413, "max-request-size", iter([bytes(2**19)] * 4), {}),
        (415, "compressed", b"x", {"Content_Encoding": "gzip"}),
        (431, "header is larger", NEGATE, {"Cookie": "x" * 20_000}),
    ]:
        answer = fetch(daemon, route, body, **headers)
        assert answer[0] == status and words in answer[1]["error"], answer
    assert fetch(daemon, route)[0] == fetch(daemon, "/v2/models/..%2f..%2fetc")[0] == 404
    assert fetch(daemon, route, iter([json.dumps(NEGATE).encode()]))[0] == 200
    assert daemon.status()["pool"]["used_bytes"] == 0


def test_oversized_and_stalled_requests_end_alone(serve):
    daemon = serve("--max-request-size", "1M", "--request-timeout", "1")
    client = Client("grpc", daemon)
    assert refused(
        "exhausted",
        "larger than max",
        client.infer,
        "negate",
        {"x": np.ones((2**17, 4), np.float32)},
    )

    never = queue.Queue()
    infer = grpc.insecure_channel(daemon.grpc).stream_unary(
        "/inference.GRPCInferenceService/ModelInfer"
    )
    silent = infer.future(iter(never.get, None))
    host, port = daemon.http.split(":")
    stalled = [socket.create_connection((host, port), 60) for _ in range(200)]
    header = b"POST /v2/models/negate/infer HTTP/1.1\r\nContent-Length: 100000\r\n\r\n"
    for i, connection in enumerate(stalled):
        connection.sendall(header[: 20 if i % 2 else None])
    assert client.negates() and Client("http", daemon).negates()
    assert all(connection.recv(1000).startswith(b"HTTP/1.1 408") for connection in stalled)
    assert silent.code() == grpc.StatusCode.DEADLINE_EXCEEDED and "stalled" in silent.details()
    never.put(None)


@pytest.fixture
def occupied(serve, paths):
    """A daemon whose normal lane is taken until the test calls `release()`."""
    from test_grpc import Client as NativeClient

    daemon = serve("--device", "cpu,cores=1", "--queue-depth", "2")
    daemon.release = NativeClient(daemon.address, paths.models).occupy_device().detach
    return daemon


def test_priority_one_preempts_and_a_timeout_ends_the_wait(occupied, protocol):
    client = Client(protocol, occupied)
    assert client.negates(priority=1)
    for priority in (0, 2):
        assert refused("late", "deadline", client.negates, priority=priority, timeout=2000)
    occupied.release()


def test_an_identity_is_admitted_as_one_over_all_its_connections(occupied):
    with ThreadPoolExecutor(9) as threads:
        calls = [
            threads.submit(lambda p=p: Client(p, occupied).negates())
            for p in (["grpc", "http"] * 5)[:9]
        ]
        (ninth,) = eventually(lambda: [call for call in calls if call.done()])
        assert refused("unavailable", "queue is full", ninth.result)
        assert occupied.load()["waiting"] == 1
        assert [c["identity"] for c in occupied.status()["clients"]].count(
            "the anonymous caller"
        ) == 1
        occupied.release()
        assert all(call.result() for call in calls if call is not ninth)


def test_the_job_of_an_http_caller_that_leaves_never_runs(occupied):
    body = json.dumps(NEGATE).encode()
    with socket.create_connection(occupied.http.split(":")) as connection:
        connection.sendall(
            b"POST /v2/models/negate/infer HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s"
            % (len(body), body)
        )
        eventually(lambda: occupied.load()["waiting"] == 1)
    eventually(lambda: occupied.load()["waiting"] == 0)
    occupied.release()
    assert all(client["jobs"] == 0 for client in occupied.status()["clients"])


def test_serves_both_layouts_and_a_broken_file_stops_no_other(serve, protocol, model_folder):
    outside = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    save_scaler(model_folder / "scale/2/model.onnx", 2)
    save_scaler(model_folder / "scale/10/model.onnx", 10, **outside)
    save_scaler(model_folder / "misplaced/model.onnx", 1)
    save_scaler(model_folder / "negate/1/model.onnx", 1)
    (model_folder / "broken.onnx").write_text("no model")
    (model_folder / "._mlp.onnx").write_text("left by macOS")
    (model_folder / "empty/1").mkdir(parents=True)
    thief = onnx.load(model_folder / "scale/10/model.onnx", load_external_data=False)
    thief.graph.initializer[0].external_data[0].value = "../../scale/10/weights"
    (model_folder / "thief/1").mkdir(parents=True)
    (model_folder / "thief/1/model.onnx").write_bytes(thief.SerializeToString())

    client = Client(protocol, serve())
    assert (factor_of(client, "scale"), factor_of(client, "scale", "2")) == (10, 2)
    assert client.ask("get_model_metadata", "scale")["versions"] == ["2", "10"]
    reasons = {
        name: m["reason"] for (name, _), m in client.index().items() if m["state"] != "READY"
    }
    assert reasons.keys() == {"broken", "empty", "misplaced", "negate", "thief"}
    assert "not within the model's folder" in reasons["thief"]
    assert "misplaced/1/model.onnx" in reasons["misplaced"] and "two files" in reasons["negate"]
    assert str(model_folder) not in str(reasons)
    assert refused("unknown", "did not load", factor_of, client, "broken")


def test_a_reload_adds_replaces_and_removes_without_failing_a_request(serve, model_folder, run):
    save_scaler(model_folder / "scale.onnx", 1)
    daemon, stop = serve(), threading.Event()

    def keep_asking(protocol):
        client, seen = Client(protocol, daemon), []
        while not stop.is_set():
            seen.append(factor_of(client, "scale"))
        return seen

    client = Client("grpc", daemon)
    with ThreadPoolExecutor(2) as threads:
        askers = [threads.submit(keep_asking, protocol) for protocol in ("grpc", "http")]
        try:
            save_scaler(model_folder / "scale.onnx", 2)
            save_scaler(model_folder / "new.onnx", 7)
            (model_folder / "mlp.onnx").unlink()
            daemon.process.send_signal(signal.SIGHUP)
            eventually(lambda: factor_of(client, "scale") == 2)
            assert factor_of(client, "new") == 7 and not client.call("is_model_ready", "mlp")

            (model_folder / "scale.onnx").write_text("half written")
            result = run("npuctl", "models", "reload", check=False)
            assert result.returncode == 1 and "its new file did not load" in result.stdout
            assert refused("invalid", "stays as it was", client.call, "load_model", "scale")
            assert factor_of(client, "scale") == 2
            save_scaler(model_folder / "scale.onnx", 3)
            Client("http", daemon).call("load_model", "scale")
            assert factor_of(client, "scale") == 3
        finally:
            stop.set()
    assert all(asker.result() == sorted(asker.result()) != [] for asker in askers)
    assert len(daemon.status()["models"]) == 4


def test_an_upload_takes_a_name(serve, protocol, tmp_path, paths):
    client = Client(protocol, serve())
    for factor in (4, 5):
        save_scaler(tmp_path / "m.onnx", factor)
        client.upload("mine", tmp_path / "m.onnx")
        assert factor_of(client, "mine") == factor
    assert refused("invalid", "choose another name", client.upload, "negate", tmp_path / "m.onnx")
    assert refused(
        "invalid", "will not read", client.upload, "x", paths.models / "file_in_weight.onnx"
    )
    assert refused("forbidden", "models folder", client.call, "unload_model", "negate")
    client.call("unload_model", "mine")
    assert not client.call("is_model_ready", "mine")


def test_perf_analyzer(serve, protocol, paths, run):
    folder = paths.deps / "perf_analyzer"
    if not folder.exists():
        pytest.skip("perf_analyzer is not installed for this processor")
    own = {**os.environ, "LD_LIBRARY_PATH": str(folder / "nvidia/cuda_runtime/lib")}
    flags = ["-i", protocol, "-u", getattr(serve(), protocol), "-m", "negate", "--shape", "x:2,4"]
    result = run(
        folder / "bin/perf_analyzer",
        *flags,
        "-p",
        "200",
        "-s",
        "999",
        "--concurrency-range",
        "2",
        env=own,
    )
    assert "Concurrency: 2, throughput:" in result.stdout


def test_grpcurl(serve, keys, paths, run):
    program = paths.deps / "grpcurl/bin/grpcurl"
    if not program.exists():
        pytest.skip("grpcurl comes from conda-forge, and there is no micromamba here")
    address = serve("--config", keys / "npud.toml").grpc
    own = {**os.environ, "TOKEN": (keys / "clients/alice/token").read_text().strip()}
    flags = [
        program,
        "-cacert",
        keys / "ca.pem",
        "-expand-headers",
        "-H",
        "authorization: Bearer ${TOKEN}",
    ]
    services = run(*flags, address, "list", env=own).stdout.split()
    assert {"npud.v1.Npu", "inference.GRPCInferenceService", "grpc.health.v1.Health"} <= set(
        services
    )
    for name in ("", "inference.GRPCInferenceService"):
        health = run(
            *flags,
            "-d",
            json.dumps({"service": name}),
            address,
            "grpc.health.v1.Health/Check",
            env=own,
        )
        assert '"SERVING"' in health.stdout
    model = run(
        *flags,
        "-d",
        '{"name": "mlp"}',
        address,
        "inference.GRPCInferenceService/ModelMetadata",
        env=own,
    )
    assert json.loads(model.stdout)["inputs"][0]["shape"] == ["1", "64"]
    assert '"cpu"' in run(*flags, address, "npud.v1.Npu/ListDevices", env=own).stdout
