"""npuctl pack, inspect, run and profile."""

import json

import numpy as np
import onnx
import pytest
from onnx import parser
from PIL import Image, ImageOps

pytestmark = pytest.mark.usefixtures("daemon")


@pytest.fixture
def daemon(start_daemon, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with start_daemon():
        yield


@pytest.fixture
def pack(run, paths):
    def pack(model, *flags, check=True):
        source = model if model.endswith(".onnx") else paths.models / f"{model}.onnx"
        return run("npuctl", "pack", source, "-o", "packed.onnx", *flags, check=check)

    return pack


@pytest.fixture
def outputs(run, tmp_path):
    def outputs(*inputs, model="packed.onnx"):
        files = [item if isinstance(item, str) else f"in{i}.npy" for i, item in enumerate(inputs)]
        for file, item in zip(files, inputs, strict=True):
            if not isinstance(item, str):
                np.save(file, item)
        count = len(run("npuctl", "run", model, *files, "--save", "out").stdout.splitlines())
        return [np.load(tmp_path / f"out/{i}.npy") for i in range(count)]

    return outputs


def test_packing_is_repeatable_and_gives_valid_onnx_that_states_its_length(pack, tmp_path):
    flags = "--shape", "x=1x3x8x8", "--image", "x=bgr", "--mean", "0.1", "--output-type", "y=int16"
    pack("identity", *flags)
    first = (tmp_path / "packed.onnx").read_bytes()
    for again in (("identity", *flags), ("packed.onnx",), ("packed.onnx", *flags)):
        pack(*again)
        assert (tmp_path / "packed.onnx").read_bytes() == first
    onnx.checker.check_model("packed.onnx", full_check=True)
    assert first[:29] == b"\x72\x1b\x0a\x0bnpud.length\x12\x0c" + b"%012d" % len(first)


def test_reads_format_1(run, paths, outputs):
    """Users have files like this one, so it must never be changed to suit the code."""
    model = onnx.load(paths.models / "identity.onnx")
    for dimension, extent in zip(
        model.graph.input[0].type.tensor_type.shape.dim, (1, 3, 1, 2), strict=True
    ):
        dimension.dim_value = extent
    packing = """{"format":1,"max_batch":1,"output_limits":{},"images":{"x":{"order":"bgr","pad":9,
        "resize":"letterbox-top-left","yuv":"bt709","mean":[1,2,3],"std":[1,1,2]}}}"""
    model.metadata_props.add(key="npud.packing", value=packing)
    onnx.save(model, "packed.onnx")
    Image.new("RGB", (1, 1), (33, 22, 11)).save("dot.png")
    assert outputs("dot.png")[0].ravel().tolist() == [10, 8, 20, 7, 15, 3]

    for damaged, words in (
        (packing.replace('"format":1', '"format":2'), "upgrade npud"),
        ("{", "damaged"),
    ):
        model.metadata_props[0].value = damaged
        onnx.save(model, "packed.onnx")
        assert words in run("npuctl", "run", "packed.onnx", check=False).stderr


def test_a_packed_file_may_be_padded_but_not_cut(pack, run, outputs, tmp_path):
    pack("negate")
    whole = (tmp_path / "packed.onnx").read_bytes()
    (tmp_path / "packed.onnx").write_bytes(whole + bytes(100))
    assert outputs(np.ones((1, 4), np.float32))[0].tolist() == [[-1] * 4]
    (tmp_path / "packed.onnx").write_bytes(whole[:-1])
    assert "truncated" in run("npuctl", "inspect", "packed.onnx", check=False).stderr


def test_inlines_weights_from_the_models_own_folder_only(pack, paths, outputs, tmp_path):
    (tmp_path / "sub").mkdir()
    model = onnx.load(paths.models / "branches.onnx")
    onnx.save(model, "sub/m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    pack("sub/m.onnx")
    (tmp_path / "sub/weights").rename("weights")
    inputs = np.bool_(True), np.ones((1, 64), np.float32)
    np.testing.assert_array_equal(
        outputs(*inputs), outputs(*inputs, model=paths.models / "branches.onnx")
    )

    model = onnx.load("sub/m.onnx", load_external_data=False)
    model.graph.node[0].attribute[0].g.initializer[0].external_data[0].value = "../weights"
    (tmp_path / "sub/m.onnx").write_bytes(model.SerializeToString())
    assert "not within the model's folder" in pack("sub/m.onnx", check=False).stderr


def test_converts_types_and_picks_outputs(pack, outputs):
    pack(
        "scalars",
        "--outputs",
        "scaled,twice",
        "--input-type",
        "c=uint8",
        "--output-type",
        "twice=float32",
    )
    onnx.checker.check_model("packed.onnx", full_check=True)
    scaled, twice = outputs(np.float32(0.5), np.int64(4), np.array([2, 4, 200], np.uint8))
    assert scaled.tolist() == [1, 2, 100]
    assert twice.dtype == np.float32 and twice == 8


def test_cuts_a_model_at_an_inner_tensor(pack, outputs):
    text = """<ir_version: 8, opset_import: ["": 17, "other": 1]>
        g (float[1] x) => (float[1] y) <float[1] inner> {
            inner = Neg(x)  y = other.Absent(inner) }"""
    onnx.save(parser.parse_model(text), "m.onnx")
    pack("m.onnx", "--outputs", "inner")
    assert outputs(np.ones(1, np.float32)) == [-1]


@pytest.mark.parametrize(
    ("model", "flags", "words"),
    [
        ("mlp", "--shape x=1x65", 'input "x" has shape 1x64, which 1x65 contradicts'),
        ("mlp", "--shape y=2x10", 'output "y" has shape 1x10'),
        ("mlp", "--shape z=1", 'no input or output "z"; it has "x", "y"'),
        ("mlp", "--shape 1x64", "write NAME=1x64"),
        ("mlp", "--shape x=1x", "no shape"),
        ("mlp", "--max-batch 4", 'input "x" has shape 1x64'),
        ("mlp", "--image x=rgb", 'input "x" has shape 1x64, but such an image needs'),
        ("mlp", "--mean 1", "need an --image"),
        ("mlp", "--outputs y,y", "twice"),
        ("mlp", "--outputs q", '"q"; it has "y"'),
        ("mlp", "--input-type x=real", "not one of float32"),
        ("identity", "--image x=rgb", "--shape"),
        ("mobilenet_v2", "--image image=gray", 'input "image" has shape ?x3x224x224'),
        ("mobilenet_v2", "--image image=rgb --mean 1,2", "3 channels"),
        ("mobilenet_v2", "--image image=rgb --std 0", "above 0"),
        ("mobilenet_v2", "--image image=rgb --std 255 --input-type image=uint8", "cannot hold"),
    ],
)
def test_refuses_settings_that_contradict_the_model(pack, tmp_path, model, flags, words):
    result = pack(model, *flags.split(), check=False)
    assert result.returncode == 1 and words in result.stderr
    assert not (tmp_path / "packed.onnx").exists()


def test_inspect_says_which_apis_can_carry_a_model(run, paths, pack):
    def verdicts(model):
        lines = run("npuctl", "inspect", paths.models / f"{model}.onnx").stdout.splitlines()
        return dict(line.split(maxsplit=1) for line in lines[-4:])

    everywhere = dict.fromkeys(["TY_NPU", "xmedia_cl", "AscendCL", "gRPC"], "yes")
    assert verdicts("mobilenet_v2") == verdicts("weights_as_inputs") == everywhere
    assert verdicts("renamed_batch")["TY_NPU"].startswith("yes, if")
    for model, (words, refusing) in {
        "detector": ('"kept" has a free', {"TY_NPU", "xmedia_cl", "AscendCL"}),
        "rank_six": ("6 dim", {"TY_NPU"}),
        "bfloat16": ("--input-type", {"TY_NPU", "xmedia_cl"}),
    }.items():
        found = verdicts(model)
        assert {api for api, verdict in found.items() if verdict != "yes"} == refusing
        assert found["TY_NPU"].startswith("no:") and words in found["TY_NPU"]
    for model in ("strings", "file_in_weight"):
        assert all(verdict.startswith("no:") for verdict in verdicts(model).values())
    assert "TY_NPU     yes\n" in pack("detector", "--shape", "kept=3x4").stdout


def test_runs_arrays_however_numpy_stored_them(run, paths, outputs, tmp_path):
    model = paths.models / "identity.onnx"
    array = np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5)
    for stored in (array, array.T, array[:0]):
        np.testing.assert_array_equal(outputs(stored, model=model)[0], stored, strict=True)
    np.save("x.npy", array)
    assert "largest: [119] 119 [118] 118" in run("npuctl", "run", model, "x.npy").stdout

    np.save("double.npy", array.astype(float))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-1])
    (tmp_path / "text.npy").write_text("1,2,3")
    Image.new("RGB", (4, 4)).save("photo.png")
    for file, words in {
        "double.npy": "not float64",
        "cut.npy": "cut.npy: its 479 bytes",
        "text.npy": "no .npy",
        "photo.png": "pack --image",
    }.items():
        assert words in run("npuctl", "run", model, file, check=False).stderr


def test_runs_pictures_the_right_way_up_in_any_mode(pack, outputs):
    pack("identity", "--shape", "x=1x16x16x3", "--image", "x=rgb")
    corners = np.array([[[250, 0, 0], [0, 250, 0]], [[0, 0, 250], [90, 90, 90]]], np.uint8)
    picture = Image.fromarray(corners.repeat(8, 0).repeat(8, 1))
    for mode in ("RGB", "RGBA", "L", "P"):
        picture.convert(mode).save("picture.png")
        np.testing.assert_array_equal(
            outputs("picture.png")[0][0], picture.convert(mode).convert("RGB")
        )
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        picture.save("photo.jpg", exif=exif, quality=100, subsampling=0)
        with Image.open("photo.jpg") as photo:
            np.testing.assert_allclose(
                outputs("photo.jpg")[0][0], ImageOps.exif_transpose(photo), atol=3
            )


def test_profile_prints_a_sorted_table_and_writes_a_trace(run, paths, tmp_path):
    table = run("npuctl", "profile", paths.models / "mobilenet_v2.onnx", "--trace", "trace.json")
    rows = [line.split(maxsplit=2) for line in table.stdout.splitlines()[1:-1]]
    times = [float(row[0]) for row in rows]
    assert times == sorted(times, reverse=True) and times[0] > 0
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {event["name"] for event in events} == {row[2] for row in rows}
    assert sum(event["dur"] for event in events) == pytest.approx(sum(times) * 1000)


def test_profile_copes_with_any_operator_name(run):
    model = parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) { y = Neg(x) }'
    )
    model.graph.node[0].name = 'a"b\\c\n\x1b[2J'
    onnx.save(model, "m.onnx")
    assert 'Neg:a"b\\c  [2J\n' in run("npuctl", "profile", "m.onnx").stdout
