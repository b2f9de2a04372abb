"""AscendCL's runtime and models, locally and over the network."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_char_p, c_float, c_int, c_size_t, c_uint32, c_void_p

import acl
import numpy as np
import pytest
from acl import ON_DEVICE, TO_DEVICE, TO_HOST, Storage, ask, call, give
from waiting import eventually

pytestmark = pytest.mark.usefixtures("ascendcl")

INVALID, NO_HANDLE, NO_DEVICE, RUN_FAILED, DEADLINE = 100000, 200005, 200002, 500003, 300002


def load(path):
    model = c_uint32()
    call("aclmdlLoadFromFile", bytes(path), byref(model))
    return model.value


def dataset(*buffers):
    made = acl.create("aclmdlCreateDataset")
    for address, size in buffers:
        call("aclmdlAddDatasetBuffer", made, acl.create("aclCreateDataBuffer", address, size))
    return made


def on_device(*storages):
    return dataset(*((storage.address, storage.array.nbytes) for storage in storages))


def dims(name, desc, index):
    struct = np.zeros(16 + 1 + 32, np.int64)
    call(name, desc, index, struct)
    return list(struct[17 : 17 + struct[16]])


def status(event):
    result = c_int()
    call("aclrtQueryEventStatus", event, byref(result))
    return result.value


@pytest.fixture
def gate(transport, paths):
    """Launches a job that holds a stream, and returns what lets it go."""
    if transport == "remote":
        pytest.skip("the gate opens through shared memory")

    def close(stream):
        address = give("aclrtMallocHost", 8)
        inputs, outputs = dataset((address, 4)), dataset((address + 4, 4))
        call("aclmdlExecuteAsync", load(paths.models / "gate.onnx"), inputs, outputs, stream)
        return lambda: setattr(c_float.from_address(address), "value", 1)

    return close


def test_init_and_finalize(ascendcl, fails, tmp_path):
    assert fails(100002, "", call, "aclInit", None)
    address, stream = acl.malloc(100), give("aclrtCreateStream")
    call("aclFinalize")
    eventually(lambda: ascendcl.status()["clients"] == [])
    assert fails(100037, "already", call, "aclFinalize")
    assert fails(100001, "not initialised", acl.malloc, 1)
    assert fails(100001, "not initialised", call, "aclrtResetDevice", 0)
    assert give("aclrtGetDeviceCount", kind=c_uint32) == 2
    assert fails(100003, "acl.json", call, "aclInit", bytes(tmp_path / "acl.json"))
    (tmp_path / "acl.json").write_text("{}")
    call("aclInit", bytes(tmp_path / "acl.json"))
    assert fails(NO_DEVICE, "aclrtSetDevice", give, "aclrtCreateStream")
    assert fails(INVALID, "or freed", call, "aclrtFree", address)
    assert fails(NO_HANDLE, "no stream handle", call, "aclrtSynchronizeStream", stream)


def test_devices_and_contexts(fails):
    def device():
        return give("aclrtGetDevice", kind=c_int)

    assert give("aclrtGetRunMode", kind=c_int) == 1 and ask("aclrtGetSocName", c_char_p) == b"npud"
    default, context = give("aclrtGetCurrentContext"), give("aclrtCreateContext", 1)
    assert (give("aclrtGetCurrentContext"), device()) == (context, 1)
    with ThreadPoolExecutor(1) as other:
        assert other.submit(device).result() == 1
        other.submit(call, "aclrtSetCurrentContext", default).result()
        assert (other.submit(device).result(), device()) == (0, 1)
    storage = Storage(np.ones(3, np.float32))
    acl.launch("InplaceNeg", storage.tensor())
    call("aclrtDestroyContext", context)
    assert device() == 0 and (storage.fetch() == -1).all()
    assert fails(NO_HANDLE, "destroyed", call, "aclrtSetCurrentContext", context)
    assert fails(INVALID, "default context", call, "aclrtDestroyContext", default)
    for wrong in (2, -1):
        assert fails(NO_DEVICE, "no device", call, "aclrtSetDevice", wrong)
    call("aclrtResetDevice", 0)
    call("aclrtFree", storage.address)


def test_copies_and_fills(fails):
    data = np.random.default_rng(1).integers(0, 256, 5_000_001, np.uint8)
    before, address = acl.memory_used(), acl.malloc(data.size)
    assert acl.memory_used() - before >= data.size and not acl.download(address, data).any()
    call("aclrtMemcpy", address, data.size, data, data.size, TO_DEVICE)
    call("aclrtMemcpy", address + 1, data.size, address, 3_000_000, ON_DEVICE)
    call("aclrtMemset", address + 4_000_000, 9, 0x107, 5)
    data[1:3_000_001], data[4_000_000:4_000_005] = data[:3_000_000].copy(), 7
    assert np.array_equal(acl.download(address, data), data)

    pinned = give("aclrtMallocHost", 16)
    call("aclrtMemset", pinned, 16, 1, 16)
    call("aclrtMemcpy", pinned, 16, address + 3_999_998, 3, TO_HOST)
    call("aclrtMemcpy", pinned + 8, 8, pinned, 4, acl.HOST_TO_HOST)
    assert ctypes.string_at(pinned + 8, 5) == bytes([*data[3_999_998:4_000_001], 1, 1])

    freed = acl.malloc(16)
    call("aclrtFree", freed)
    for words, *arguments in [
        ("capacity of 15", address, 15, data, 16, TO_DEVICE),
        ("has 1 bytes left", address + data.size - 1, 16, data, 16, TO_DEVICE),
        ("has 16 bytes left", pinned, 17, address, 17, TO_HOST),
        ("or freed", freed, 16, data, 16, TO_DEVICE),
        ("or freed", address, 16, freed, 16, TO_DEVICE),
        ("says host", address, 16, address, 16, TO_DEVICE),
        ("is null", None, 16, data, 16, TO_DEVICE),
        ("no kind", address, 16, data, 16, 4),
    ]:
        assert fails(INVALID, words, call, "aclrtMemcpy", *arguments)
        assert fails(INVALID, words, call, "aclrtMemcpyAsync", *arguments, None)
    assert fails(INVALID, "or freed", call, "aclrtMemset", freed, 16, 0, 16)
    assert fails(INVALID, "not the start", call, "aclrtFree", address + 1)
    assert fails(INVALID, "aclrtMallocHost", call, "aclrtFreeHost", pinned + 1)
    assert fails(200000, "pool-size", acl.malloc, 2**30)
    assert np.array_equal(acl.download(address, data), data) and acl.malloc(0) is None
    call("aclrtFreeHost", pinned)


def test_a_stream_keeps_its_order_through_host_memory_and_thousands_of_launches():
    streams = [give("aclrtCreateStreamWithConfig", 0, 3) for _ in range(6)]
    storages = [Storage(np.zeros(10, np.int64)) for _ in streams]
    host, expected = np.zeros((len(streams), 10), np.int64), np.zeros(1, np.int64)
    one, three = acl.scalar(1), acl.scalar(3)
    for step in range(400):
        expected = expected * 3 + 1
        for stream, storage, row in zip(streams, storages, host, strict=True):
            tensor = storage.tensor()
            acl.launch("InplaceMuls", tensor, three, stream=stream)
            acl.launch("InplaceAdds", tensor, one, one, stream=stream)
            call("aclDestroyTensor", tensor)
            if step % 150 == 99:
                call("aclrtMemcpyAsync", row, 80, storage.address, 80, TO_HOST, stream)
                call("aclrtMemsetAsync", storage.address, 80, 0, 80, stream)
                call("aclrtMemcpyAsync", storage.address, 80, row, 80, TO_DEVICE, stream)
    call("aclrtSynchronizeDevice")
    assert all((storage.fetch() == expected).all() for storage in storages)


def test_events_order_streams_and_tell_the_time(fails):
    first, second = (give("aclrtCreateStream") for _ in range(2))
    start, end = give("aclrtCreateEvent"), give("aclrtCreateEventWithFlag", 1)
    storage, seen = Storage(np.zeros(4_000_000, np.float32)), np.zeros(2, np.float32)
    assert status(end) == 1
    assert fails(INVALID, "recorded", give, "aclrtEventElapsedTime", start, end, kind=c_float)
    for rounds in (20, 40):
        call("aclrtRecordEvent", start, first)
        for _ in range(20):
            acl.launch("InplaceAdds", storage.tensor(), acl.scalar(1), acl.scalar(1), stream=first)
        call("aclrtMemcpyAsync", seen[:1], 4, storage.address, 4, TO_HOST, first)
        call("aclrtRecordEvent", end, first)
        call("aclrtStreamWaitEvent", second, end)
        call("aclrtMemcpyAsync", seen[1:], 4, storage.address + 15_999_996, 4, TO_HOST, second)
        call("aclrtSynchronizeStream", second)
        assert list(seen) == [rounds] * 2 and status(end) == 1
        assert give("aclrtEventElapsedTime", start, end, kind=c_float) > 0
        call("aclrtResetEvent", end, first)
    call("aclrtDestroyEvent", end)
    assert fails(NO_HANDLE, "no event handle", call, "aclrtSynchronizeEvent", end)


def test_only_a_streams_head_runs_and_queued_work_keeps_its_memory(gate, fails):
    call("aclrtSetDevice", 1)
    held, event = give("aclrtCreateStream"), give("aclrtCreateEvent")
    call("aclrtSetDevice", 0)
    source, target = Storage(np.ones(4, np.float32)), Storage(np.zeros(4, np.float32))
    let_go = gate(held)
    acl.launch("Neg", source.tensor(), target.tensor(), stream=held)
    call("aclrtRecordEvent", event, held)
    call("aclrtFree", source.address)
    assert fails(DEADLINE, "timeout", call, "aclrtSynchronizeStreamWithTimeout", held, 5)
    assert status(event) == 0 and not target.fetch().any()
    let_go()
    call("aclrtSynchronizeEvent", event)
    assert (target.fetch() == -1).all()


def test_a_chain_of_operators_needs_no_answer_from_a_remote_daemon(ascendcl, transport):
    if transport == "local":
        pytest.skip("a local launch waits to be admitted")
    storage = Storage(np.ones(1_000_000, np.float32))
    acl.run("InplaceNeg", storage.tensor())
    ascendcl.process.send_signal(19)
    for _ in range(100):
        acl.launch("InplaceAdds", storage.tensor(), acl.scalar(1), acl.scalar(1))
    ascendcl.process.send_signal(18)
    call("aclrtSynchronizeStream", None)
    assert (storage.fetch() == 99).all()


def test_describes_and_runs_a_model_as_the_samples_do(paths, fails):
    file, model, sizes = (paths.models / "scalars.onnx").read_bytes(), c_uint32(), (c_size_t * 2)()
    call("aclmdlQuerySizeFromMem", file, len(file), sizes, byref(sizes, 8))
    work, weight = map(acl.malloc, sizes)
    assert work and weight
    place = acl.upload(np.frombuffer(file, np.uint8))
    call(
        "aclmdlLoadFromMemWithMem", place, len(file), byref(model), work, sizes[0], weight, sizes[1]
    )
    desc, index = acl.create("aclmdlCreateDesc"), c_size_t()
    call("aclmdlGetDesc", desc, model)
    inputs = [
        Storage(np.array(v, t)) for v, t in ((2, "float32"), (3, "int64"), ([1, 2, 3], "float32"))
    ]
    outputs = [Storage(np.zeros_like(storage.array)) for storage in inputs]
    sets = on_device(*inputs), on_device(*outputs)
    for value in (2, 5):
        call("aclrtMemcpy", inputs[0].address, 4, np.array(value, np.float32), 4, TO_DEVICE)
        call("aclmdlExecute", model, *sets)
        assert [out.fetch().tolist() for out in outputs] == [
            value + 3,
            6,
            [value, 2 * value, 3 * value],
        ]

    call("aclmdlUnload", model)
    assert fails(100011, "unloaded", call, "aclmdlExecute", model, *sets)
    assert (
        ask("aclmdlGetNumInputs", c_size_t, desc) == ask("aclmdlGetNumOutputs", c_size_t, desc) == 3
    )
    assert [ask("aclmdlGetInputSizeByIndex", c_size_t, desc, i) for i in range(4)] == [4, 8, 12, 0]
    assert ask("aclmdlGetOutputNameByIndex", c_char_p, desc, 1) == b"twice"
    assert (
        ask("aclmdlGetInputDataType", c_int, desc, 1),
        ask("aclmdlGetOutputFormat", c_int, desc, 2),
    ) == (9, 2)
    assert (dims("aclmdlGetInputDims", desc, 0), dims("aclmdlGetCurOutputDims", desc, 2)) == (
        [],
        [3],
    )
    call("aclmdlGetInputIndexByName", desc, b"c", byref(index))
    assert index.value == 2
    for i in range(3):
        call("aclDestroyDataBuffer", acl.create("aclmdlGetDatasetBuffer", sets[0], i))
        assert ask("aclmdlGetDatasetNumBuffers", c_size_t, sets[0]) == 3
    call("aclmdlDestroyDataset", sets[0])
    call("aclmdlDestroyDesc", desc)


def test_an_output_sized_by_the_data_has_current_dims(paths, run, tmp_path):
    run(
        "npuctl",
        "pack",
        paths.models / "non_zero.onnx",
        "-o",
        tmp_path / "m.om",
        "--shape",
        "x=4",
        "--shape",
        "indices=4x1",
    )
    model, desc, found = load(tmp_path / "m.om"), acl.create("aclmdlCreateDesc"), np.full(4, 9)
    call("aclmdlGetDesc", desc, model)
    call(
        "aclmdlExecute",
        model,
        on_device(Storage(np.array([0, 1, 0, 1], np.float32))),
        dataset((found, 32)),
    )
    assert list(found) == [1, 3, 0, 0]
    assert (dims("aclmdlGetOutputDims", desc, 0), dims("aclmdlGetCurOutputDims", desc, 0)) == (
        [4, 1],
        [2, 1],
    )


def test_a_failure_in_queued_work_surfaces_at_the_next_synchronize(paths, fails):
    model, stream = load(paths.models / "gather.onnx"), give("aclrtCreateStream")
    x, i, y = (
        Storage(np.arange(4, dtype=np.float32)),
        Storage(np.array([7])),
        Storage(np.zeros(1, np.float32)),
    )
    call("aclmdlExecuteAsync", model, on_device(x, i), on_device(y), stream)
    acl.launch("InplaceSubs", i.tensor(), acl.scalar(4), acl.scalar(1), stream=stream)
    call("aclmdlExecuteAsync", model, on_device(x, i), on_device(y), stream)
    assert fails(RUN_FAILED, "bounds", call, "aclrtSynchronizeStream", stream)
    call("aclrtSynchronizeStream", stream)
    assert y.fetch() == 3


def test_bad_models_and_datasets(paths, fails, tmp_path):
    (tmp_path / "vendor.om").write_bytes(b"IMOD" + bytes(500))
    assert fails(100012, "compiled for an Ascend chip", load, tmp_path / "vendor.om")
    assert fails(100003, "No such file", load, tmp_path / "absent.om")
    assert fails(200006, "pack --shape", load, paths.models / "free_width.onnx")
    model, good, short = (
        load(paths.models / "negate.onnx"),
        dataset((acl.malloc(16), 16)),
        acl.malloc(12),
    )
    for name, more in (("aclmdlExecute", []), ("aclmdlExecuteAsync", [None])):
        assert fails(100017, "number of inputs", call, name, model, dataset(), good, *more)
        assert fails(100017, "but has 12", call, name, model, dataset((short, 16)), good, *more)
        assert fails(100018, "but has 12", call, name, model, good, dataset((short, 12)), *more)
        assert fails(INVALID, "inputs is null", call, name, model, None, good, *more)
    call("aclrtFree", short)
    assert fails(INVALID, "or freed", call, "aclmdlExecute", model, dataset((short, 16)), good)
    assert ask("aclmdlGetNumInputs", c_size_t, None) == 0
    assert ask("aclmdlGetDatasetBuffer", c_void_p, None, 0) is None


def test_device_memory_of_a_daemon_that_has_gone_is_never_mistaken(
    ascendcl, running, transport, fails, monkeypatch
):
    old = Storage(np.ones(4, np.float32))
    ascendcl.process.kill()
    ascendcl.process.wait()
    with running("--listen", "127.0.0.1:0") as daemon:
        if transport == "remote":
            monkeypatch.setenv("NPUD_ADDRESS", daemon.grpc)
        new = Storage(np.zeros(4, np.float32))
        assert fails(500004, "went with the daemon", old.fetch)
        assert fails(500004, "went with the daemon", acl.run, "Cos", old.tensor(), new.tensor())
        acl.run("InplaceCos", new.tensor())
        assert (new.fetch() == 1).all()


def test_a_stream_that_waits_for_a_lost_event_fails(
    ascendcl, running, transport, fails, monkeypatch
):
    first, second = (give("aclrtCreateStream") for _ in range(2))
    event = give("aclrtCreateEvent")
    call("aclrtRecordEvent", event, first)
    ascendcl.process.kill()
    ascendcl.process.wait()
    with running("--listen", "127.0.0.1:0", "--device", "cpu") as daemon:
        if transport == "remote":
            monkeypatch.setenv("NPUD_ADDRESS", daemon.grpc)
        call("aclrtStreamWaitEvent", second, event)
        assert fails(500004, "has gone", call, "aclrtSynchronizeStream", second)


def test_half_floats():
    for value in (0.1, -65504, 1e-7, 1e5):
        bits = ask("aclFloatToFloat16", ctypes.c_uint16, c_float(value))
        with np.errstate(over="ignore"):
            assert ask("aclFloat16ToFloat", c_float, bits) == np.float16(value)
    assert [ask("aclDataTypeSize", c_size_t, code) for code in (1, 9, 13)] == [2, 8, 0]
