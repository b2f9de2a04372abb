"""Writes the models that the tests and benchmarks use to a folder."""

import sys
from pathlib import Path

import numpy as np
import onnx
from network import Network
from onnx import TensorProto, helper, numpy_helper, parser

random = np.random.default_rng(1)


def weight(*shape):
    return (random.standard_normal(shape) * np.sqrt(2 / np.prod(shape[1:]))).astype(np.float32)


def parse(graph, ir_version=10, opset=21, **weights):
    header = f'<ir_version: {ir_version}, opset_import: ["": {opset}, "other": 1]>'
    model = parser.parse_model(header + graph)
    model.producer_name = "npud tests"
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    return model


def mobilenet_v2(path):
    """The real architecture with random weights, which take as long as trained ones."""
    net = Network()

    def conv(x, inputs, outputs, size=1, stride=1, groups=1, clip=True):
        kernel = weight(outputs, inputs // groups, size, size)
        x = net.conv(x, kernel, weight(outputs) / 10, stride, groups)
        return net.node("Clip", x, np.array(0.0), np.array(6.0)) if clip else x

    x, channels = conv("image", 3, 32, 3, 2), 32
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2)]
    stages += [(6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    for expansion, outputs, count, stride in stages:
        for i in range(count):
            wide = channels * expansion
            y = conv(x, channels, wide) if expansion > 1 else x
            y = conv(y, wide, wide, 3, stride if i == 0 else 1, groups=wide)
            y = conv(y, wide, outputs, clip=False)
            x, channels = (net.node("Add", x, y) if i > 0 else y), outputs
    net.save_classifier(conv(x, channels, 1280), weight(1000, 1280), weight(1000), path)


def int8_network():
    """Quantised convolutions, on an image of odd size."""
    nodes, weights, channels = [], {}, 3
    for i, outputs in enumerate((24, 40, 56, 88, 120)):
        weights[f"w{i}"] = random.integers(-127, 128, (outputs, channels, 3, 3), dtype=np.int8)
        nodes.append(
            f"x{i + 1} = QLinearConv<strides = [2, 2], pads = [1, 1, 1, 1]>"
            f"(x{i}, step, middle, w{i}, fine, zero, step, middle)"
        )
        channels = outputs
    graph = f"""int8 (uint8[1, 3, 301, 403] x0) => (uint8[1, 120, 10, 13] x5)
        <float step = {{0.1}}, float fine = {{0.001}}, uint8 middle = {{128}}, int8 zero = {{0}}>
        {{ {"  ".join(nodes)} }}"""
    return parse(graph, **weights)


def transformer():
    """Four encoder layers of width 256 and four heads, on 77 tokens."""
    layer = """n# = LayerNormalization(x#, gain)  all# = MatMul(n#, qkv#)  r# = Reshape(all#, heads)
        t# = Transpose<perm = [1, 0, 2]>(r#)  q#, k#, v# = Split<num_outputs = 3>(t#)
        kt# = Transpose<perm = [0, 2, 1]>(k#)  s# = MatMul(q#, kt#)  p# = Softmax(s#)
        a# = MatMul(p#, v#)  b# = Transpose<perm = [1, 0, 2]>(a#)  c# = Reshape(b#, flat)
        o# = MatMul(c#, out#)  h# = Add(x#, o#)  m# = LayerNormalization(h#, gain)
        u# = MatMul(m#, up#)  g# = Gelu(u#)  d# = MatMul(g#, down#)  x@ = Add(h#, d#)"""
    shapes = {"qkv": (256, 768), "out": (256, 256), "up": (256, 1024), "down": (1024, 256)}
    weights = {f"{name}{i}": weight(*shape) for name, shape in shapes.items() for i in range(4)}
    layers = "  ".join(layer.replace("#", str(i)).replace("@", str(i + 1)) for i in range(4))
    graph = f"""transformer (int32[77] tokens) => (float[77, 256] x4)
        <int64[3] heads = {{77, 12, 64}}, int64[2] flat = {{77, 256}}>
        {{ x0 = Gather(words, tokens)  {layers} }}"""
    return parse(graph, words=weight(1000, 256), gain=np.ones(256, np.float32), **weights)


def many_inputs():
    names = [f"x{i}" for i in range(64)]
    inputs = ", ".join(f"float[1, 33] {name}" for name in names)
    return parse(f"many ({inputs}) => (float[1, 33] y) {{ y = Sum({', '.join(names)}) }}")


def every_type():
    types = "float float16 double int8 uint8 int16 uint16 int32 uint32 int64 uint64 bool int4 uint4"
    names = list(enumerate(types.split()))
    inputs = ", ".join(f"{kind}[2, 3] in{i}" for i, kind in names)
    outputs = ", ".join(f"{kind}[3, 2] out{i}" for i, kind in names)
    nodes = "\n".join(f"out{i} = Transpose(in{i})" for i, _ in names)
    return parse(f"types ({inputs}) => ({outputs}) {{ {nodes} }}")


def naming_a_file():
    """Each hides a tensor that names a file in another part of the format."""
    tensor = TensorProto(name="w", data_type=TensorProto.UINT8, dims=[4])
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="secret")
    constant = helper.make_node("Constant", [], ["w"], value=tensor)
    graph = "g (bool c) => (uint8[4] y) { y = Identity(w) }"

    models = {place: parse(graph) for place in ("weight", "attribute", "sparse", "function")}
    models["weight"].graph.initializer.append(tensor)
    models["attribute"].graph.node.insert(0, constant)
    indices = numpy_helper.from_array(np.arange(4))
    models["sparse"].graph.sparse_initializer.append(
        helper.make_sparse_tensor(tensor, indices, [4])
    )
    opsets = [helper.make_opsetid("", 21)]
    models["function"].functions.append(
        helper.make_function("other", "f", [], ["w"], [constant], opsets)
    )
    models["function"].graph.node.insert(0, helper.make_node("f", [], ["w"], domain="other"))
    branch = "b () => (uint8[4] z) { z = Identity(w) }"
    models["subgraph"] = parse(
        f"""g (bool c) => (uint8[4] y) {{
            y = If<then_branch = {branch}, else_branch = {branch}>(c) }}"""
    )
    for attribute in models["subgraph"].graph.node[0].attribute:
        attribute.g.initializer.append(tensor)
    return {f"file_in_{place}": model for place, model in models.items()}


def branches():
    """Subgraphs with weights of their own, large enough for the engine to pack and map."""
    branch = "b () => (float[1, 64] z) { z = MatMul(x, w) }"
    model = parse(
        f"""branches (bool c, float[1, 64] x) => (float[1, 64] y) {{
            y = If<then_branch = {branch}, else_branch = {branch}>(c) }}"""
    )
    for attribute in model.graph.node[0].attribute:
        attribute.g.initializer.append(numpy_helper.from_array(weight(64, 64), "w"))
    return model


def small_models():
    mlp = """mlp (float[1, 64] x) => (float[1, 10] y) {
        h = Gemm<transB = 1>(x, w1, b1)  r = Relu(h)  y = Gemm<transB = 1>(r, w2, b2) }"""
    graphs = {
        "negate": "negate (float[n, 4] x) => (float[n, 4] y) { y = Neg(x) }",
        # Some exporters give every free dimension a name of its own.
        "renamed_batch": """g (float[unk1, 2, 2] x) => (float[unk2, unk3] y) {
            n = Neg(x)  y = Flatten(n) }""",
        "transpose": "g (float[64, 64] x) => (float[64, 64] y) { y = Transpose(x) }",
        "scalars": """g (float a, int64 b, float[3] c)
            => (float sum, int64 twice, float[3] scaled) {
            f = Cast<to = 1>(b)  sum = Add(a, f)  twice = Add(b, b)  scaled = Mul(a, c) }""",
        "pass_through": """g (float[2] x) => (float[2] x, float[2] k, float[2] y)
            <float[2] k = {7, 8}> { y = Neg(x) }""",
        "identity": "g (float[n, a, b, c] x) => (float[n, a, b, c] y) { y = Identity(x) }",
        "first_pixel": """g (float[n, a, b, c] x) => (float[1, 1, 1, 1] y)
            <int64[4] a = {0, 0, 0, 0}, int64[4] b = {1, 1, 1, 1}> { y = Slice(x, a, b) }""",
        "quantise": """g (float[4] x) => (uint8[4] y) <float scale = {0.25}, uint8 zero = {7}> {
            y = QuantizeLinear(x, scale, zero) }""",
        "quantised_edges": """g (uint8[n, 3, 1] x) => (int8[n, 3] y, float[n, 3] real)
            <float half = {0.5}, uint8 middle = {128}, float quarter = {0.25}, int8 low = {-3}> {
                flat = Flatten(x)  real = DequantizeLinear(flat, half, middle)
                q = QuantizeLinear(real, quarter, low)  y = Identity(q) }""",
        "detector": """g (float[1, 5, 4] boxes, float[1, 1, 5] scores)
            => (float[1, 5, 4] doubled, float[count, 4] kept)
            <int64 most = {9}, float half = {0.5}, int64 two = {2}, int64[1] first = {0}> {
                chosen = NonMaxSuppression(boxes, scores, most, half, half)
                rows = Gather<axis = 1>(chosen, two)  all = Squeeze(boxes, first)
                kept = Gather(all, rows)  doubled = Add(boxes, boxes) }""",
        "gather": "g (float[4] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }",
        "pick": """g (int64[n] i) => (float[n] y) <float[3] table = {10, 20, 30}> {
            y = Gather(table, i) }""",
        # Made-up items are never negative, so only real ones can show the size of their batch.
        "batch_size": """g (float[n, 1] x) => (float[n, 1] y) <float zero = {0}> {
            size = Size(x)  real = Cast<to = 1>(size)  asks = Less(x, zero)
            y = Where(asks, real, x) }""",
        "dynamic_quantisation": """g (float[n, 64] x) => (float[n, 64] y) {
            q, scale, zero = DynamicQuantizeLinear(x)  y = DequantizeLinear(q, scale, zero) }""",
        "determinant": "g (float[1, 2, 2] x) => (float[1] y) { n = Relu(x)  y = Det(n) }",
        "noise": "g (float[4] x) => (float[4] y) { r = RandomUniformLike(x)  y = Add(x, r) }",
        "gigabyte": """g (float[1] x) => (float[1] y) <int64[2] s = {16384, 16384}> {
            big = Expand(x, s)  sum = ReduceSum<keepdims = 0>(big)  y = Add(x, sum) }""",
        "free_width": "g (float[1, width] x) => (float[1, width] y) { y = Neg(x) }",
        "non_zero": """g (float[n] x) => (int64[found, 1] indices) {
            z = NonZero(x)  indices = Transpose(z) }""",
        # Runs until its input, which the engine reads in place, stops being zero.
        "gate": """gate (float[1] x) => (float[1] y) <float[1] zero = {0}, bool yes = {1}> {
            y = Loop("", yes, zero) <body = b (int64 i, bool c, float[1] a)
                => (bool[1] go, float[1] v) { v = Abs(x)  go = Equal(v, zero) }> }""",
        "unknown_operator": "g (float[1] x) => (float[1] y) { y = other.Frobnicate(x) }",
        "strings": "g (string[1] x) => (string[1] y) { y = Identity(x) }",
        "bfloat16": "g (bfloat16[2] x) => (float[2] y) { y = Cast<to = 1>(x) }",
        "rank_six": "g (float[1, 1, 1, 1, 1, 2] x) => (float[1, 1, 1, 1, 1, 2] y) { y = Neg(x) }",
        "terabytes": """g (float[1] x) => (float[1] y) <int64[2] s = {1000000000, 1000000}> {
            big = Expand(x, s)  sum = ReduceSum<keepdims = 0>(big)  y = Add(x, sum) }""",
        "divide": "g (int32[n] a, int32[n] b) => (int32[n] y) { y = Div(a, b) }",
        "divide_int64": "g (int64[n] a, int64[n] b) => (int64[n] y) { y = Div(a, b) }",
        "remainder": "g (int64[n] a, int64[n] b) => (int64[n] y) { y = Mod(a, b) }",
        # One operator that takes hours, and that nothing can interrupt.
        "hangs": """g (float[1] x) => (float[1] y) <int64[4] s = {1, 1, 4096, 4096}> {
            big = Expand(x, s)  pooled = MaxPool<kernel_shape = [2048, 2048]>(big)
            sum = ReduceSum<keepdims = 0>(pooled)  y = Add(x, sum) }""",
        # Waits like the gate, and then multiplies v by minus the size of x.
        "slow_negate": """g (float[1] x, float[4] v) => (float[4] y)
            <float[1] zero = {0}, bool yes = {1}> {
                open = Loop("", yes, zero) <body = b (int64 i, bool c, float[1] a)
                    => (bool[1] go, float[1] u) { u = Abs(x)  go = Equal(u, zero) }>
                minus = Neg(open)  y = Mul(v, minus) }""",
        "outer_sum": """g (float[n, m] x) => (float y) <int64[1] one = {1}, int64[1] two = {2}> {
            rows = Unsqueeze(x, one)  columns = Unsqueeze(x, two)  squares = Add(rows, columns)
            positive = Relu(squares)  y = ReduceSum<keepdims = 0>(positive) }""",
        # Its division fails only once the batch is known to be one.
        "divides_by_batch": """g (float[n, 2] x) => (int64[1] y)
            <int64[1] hundred = {100}, int64[1] one = {1}> {
                batch = Shape<end = 1>(x)  others = Sub(batch, one)  y = Div(hundred, others) }""",
        "roi_align": """g (float[1, 1, 8, 8] x, float[n, 4] boxes, int64[n] batch)
            => (float[n, 1, 2, 2] y) {
                y = RoiAlign<output_height = 2, output_width = 2>(x, boxes, batch) }""",
        "einsum": """g (float[b, i, j] p, float[c, l, k] q) => (float[b, i, k] y) {
            y = Einsum<equation = "bij,bjk->bik">(p, q) }""",
        "suppress": """g (float[1, n, 4] boxes, float[1, 1, n] scores) => (int64[m, 3] y)
            <int64[1] most = {10000000}> { y = NonMaxSuppression(boxes, scores, most) }""",
        # Folding these constants overflows a division.
        "crashes_loader": """g (int32[1] x) => (int32[1] y)
            <int32[1] lowest = {-2147483648}, int32[1] minus_one = {-1}> {
                q = Div(lowest, minus_one)  y = Add(x, q) }""",
    }
    for name, kind, count in (
        ("256B", "float", 64),
        ("1MB", "float", 2**18),
        ("32MB", "float", 2**23),
    ):
        for suffix, element, size in (("f32", kind, count), ("u8", "uint8", count * 4)):
            graphs[f"first_{name}_{suffix}"] = f"""g ({element}[{size}] x) => ({element}[1] y)
                <int64[1] i = {{0}}> {{ y = Gather(x, i) }}"""
    for size in (256, 65536, 602112, 3145728):
        graphs[f"copy_{size}"] = f"g (uint8[{size}] x) => (uint8[{size}] y) {{ y = Identity(x) }}"
    return {
        **{name: parse(graph) for name, graph in graphs.items()},
        **naming_a_file(),
        "mlp": parse(mlp, w1=weight(64, 64), b1=weight(64), w2=weight(10, 64), b2=weight(10)),
        "two_convolutions": parse(
            "g (float[1, 32, 5, 6] x) => (float[1, 32, 5, 6] y) { h = Conv(x, w)  y = Conv(h, w) }",
            w=np.eye(32, dtype=np.float32).reshape(32, 32, 1, 1),
        ),
        "types": every_type(),
        "branches": branches(),
        "weights_as_inputs": parse(
            "g (float[64, 8] w, float[1, 64] x) => (float[1, 8] y) { y = MatMul(x, w) }",
            ir_version=3,
            opset=8,
            w=weight(64, 8),
        ),
        # Pairs of products of these overflow 16 bits.
        "int8_product": parse(
            "g (uint8[1, 64] x) => (int32[1, 32] y) { y = MatMulInteger(x, w) }",
            w=np.full((64, 32), -128, np.int8),
        ),
        "int8_gemm": parse(
            """g (uint8[1, 64] x) => (float[1, 32] y) <float one = {1}, uint8 zero = {0}> {
                a = DequantizeLinear(x, one, zero)  b = DequantizeLinear<axis = 0>(w, scales)
                y = Gemm<transB = 1>(a, b) }""",
            w=np.full((32, 64), -128, np.int8),
            scales=np.ones(32, np.float32),
        ),
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name, model in small_models().items():
        onnx.save(model, folder / f"{name}.onnx")
    for make in (int8_network, transformer, many_inputs):
        onnx.save(make(), folder / f"{make.__name__}.onnx")
    mobilenet_v2(folder / "mobilenet_v2.onnx")
