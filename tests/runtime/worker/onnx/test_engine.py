"""What the engine is given, and what users hear when it refuses a model or a job."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper, parser
from waiting import eventually

RELU = "(float[1] x) => (float[1] y) { y = Relu(x) }"


def save(path, graph, ir_version=10, opsets='"": 21'):
    header = f"<ir_version: {ir_version}, opset_import: [{opsets}]>"
    onnx.save(parser.parse_model(f"{header} g {graph}"), path)


@pytest.fixture
def attempt(run, start_daemon, monkeypatch, tmp_path):
    """Runs the model m.onnx, and returns npuctl's complaint if it has one."""

    def attempt(*inputs):
        files = [f"{i}.npy" for i in range(len(inputs))]
        for file, array in zip(files, inputs, strict=True):
            np.save(file, array)
        result = run("npuctl", "run", "m.onnx", *files, check=False)
        assert (result.returncode != 0) == bool(result.stderr)
        return result.stderr

    monkeypatch.chdir(tmp_path)
    with start_daemon():
        yield attempt


@pytest.mark.parametrize(
    ("ir_version", "opsets", "words"),
    [
        (14, '"": 28, "ai.onnx.ml": 5, "com.microsoft": 1', None),
        (15, '"": 21', "IR version 15"),
        (14, '"": 29', "ai.onnx opset 29"),
        (14, '"": 21, "ai.onnx.ml": 6', "ai.onnx.ml opset 6"),
        (14, '"": 21, "com.microsoft": 2', "com.microsoft opset 2"),
    ],
)
def test_inspect_and_the_load_agree_on_what_is_too_new(run, attempt, ir_version, opsets, words):
    save("m.onnx", RELU, ir_version, opsets)
    verdict = run("npuctl", "inspect", "m.onnx").stdout.splitlines()[-1].split(maxsplit=1)[1]
    complaint = attempt(np.ones(1, np.float32))
    if words is None:
        assert (verdict, complaint) == ("yes", "")
    else:
        assert verdict.startswith(f"no: the model is too new: it has {words}, ")
        assert verdict.removeprefix("no: ") in complaint


def floats(*shape):
    return np.ones(shape, np.float32)


BRANCH = "b () => (float[n] z) { [inner] z = Add(a, b) }"
FAILURES = {
    "broadcast": (
        '(float[n] a, float[m] b) => (float[n] y) { ["/embeddings/Add"] y = Add(a, b) }',
        [floats(600), floats(512)],
        'run: Add node "/embeddings/Add": Attempting to broadcast an axis',
    ),
    "constructor": (
        "(float[n] a, int64[2] b) => (float[j, k] y) { [it] y = Reshape(a, b) }",
        [floats(6), np.array([4, 2])],
        'run: Reshape node "it": The input tensor cannot be reshaped',
    ),
    "template": (
        "(float[n] a, int64[1] b) => (float[1] y) { [it] y = GatherElements(a, b) }",
        [floats(6), np.array([9])],
        'run: GatherElements node "it": GatherElements op: Out of range value',
    ),
    "short source": (
        "(float[n, k] a, float[j, m] b) => (float[n, m] y) { [it] y = MatMul(a, b) }",
        [floats(2, 3), floats(4, 2)],
        'run: MatMul node "it": MatMul dimension mismatch\n',
    ),
    "two sources": (
        "(int64[2] a) => (float[n, m] y) { [it] y = ConstantOfShape(a) }",
        [np.array([-2, 2])],
        'run: ConstantOfShape node "it": Tensor shape.Size() must be >= 0\n',
    ),
    "subgraph": (
        f"""(float[n] a, float[m] b, bool c) => (float[n] y) {{
            [outer] y = If<then_branch = {BRANCH}, else_branch = {BRANCH}>(c) }}""",
        [floats(3), floats(2), np.True_],
        'run: If node "outer": Add node "inner',
    ),
    "shapes": (
        "(float[2] a, float[3] b) => (float[n] y) { [it] y = Add(a, b) }",
        [],
        'model: Add node "it": Incompatible dimensions\n',
    ),
    "unknown operator": (
        "(float[2] a) => (float[2] y) { [it] y = Frobnicate(a) }",
        [],
        'model: Frobnicate node "it": No Op registered for Frobnicate',
    ),
    "bare assertion": (
        "(float[1, 1, 2, 2] a) => (float[1, 1, 2, 2] y) { y = LRN<size = 2>(a) }",
        [],
        "model: LRN: the engine requires that size_ % 2 == 1\n",
    ),
}


@pytest.mark.parametrize(("graph", "inputs", "words"), FAILURES.values(), ids=FAILURES)
def test_an_error_starts_with_the_operator_and_the_cause(attempt, graph, inputs, words):
    save("m.onnx", graph)
    complaint = attempt(*inputs)
    assert words in complaint
    assert not any(mark in complaint for mark in ("onnxruntime", "::", ".h:", ".cc:"))


@pytest.mark.parametrize("kind", ["float16", "bfloat16"])
def test_a_portable_model_keeps_its_own_types(running, tmp_path, kind):
    (models := tmp_path / "models").mkdir()
    source = models / "m.onnx"
    save(source, f"({kind}[n, 64] x) => ({kind}[m, 64] y) {{ h = MatMul(x, w)  y = Relu(h) }}")
    code = getattr(TensorProto, kind.upper())
    weights = np.eye(64).astype(helper.tensor_dtype_to_np_dtype(code))
    model = onnx.load(source)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    onnx.save(model, source)

    with running("--device", "provider:CPU", "--models", models, "--state-dir", tmp_path):
        eventually(lambda: list(tmp_path.rglob("checksums")))
    (graph,) = tmp_path.rglob("graph.onnx")
    assert b"engine" not in graph.with_name("report").read_bytes()
    assert graph.with_name("weights").exists()
    prepared = onnx.load(graph).graph
    assert [node.op_type for node in prepared.node] == ["MatMul", "Relu"]
    (kept,) = prepared.initializer
    np.testing.assert_array_equal(numpy_helper.to_array(kept), weights, strict=True)
