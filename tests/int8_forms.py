"""Models that hold every form of 8-bit product, with the answers of exact arithmetic."""

import itertools
import zlib
from functools import partial

import numpy as np
from onnx import TensorProto, helper, numpy_helper

U8, S8 = np.uint8, np.int8
ROWS, DEPTH, COLUMNS = 4, 64, 16
OUTPUT_SCALE = 2**15  # which keeps every sum within 8 bits
ORIGINS = (
    "initializer",
    "Constant",
    "input",
    "computed",
    "outer scope",  # an initializer that a subgraph reads
    "subgraph",  # computed in the subgraph that reads it
    "function",
    "folded",  # both operands are constant
)
# Whether the zero points are stated, and whether the scales and zero points differ by channel.
QUANTISATIONS = {
    "no zero points": (False, False, False),
    "no zero points, scales per channel": (False, True, False),
    "per tensor": (True, False, False),
    "scales per channel": (True, True, False),
    "zero points per channel": (True, True, True),
}


def declare(name, array):
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, kind, array.shape)


def extremes(kind, *shape):
    """Values at the type's ends, mostly the upper, so that pairs of products pass 16 bits."""
    limits = np.iinfo(kind)
    values = [limits.min, limits.max - 1, limits.max]
    return np.random.default_rng(shape).choice(values, shape, p=[0.1, 0.2, 0.7]).astype(kind)


class Forms:
    """One model that joins the results of all forms, since an emulated engine is slow to start."""

    def __init__(self, opset):
        self.opset = opset
        self.opsets = [
            helper.make_opsetid(*each) for each in (("", opset), ("com.microsoft", 1), ("own", 1))
        ]
        self.nodes, self.weights, self.functions = [], [], []
        self.inputs, self.results, self.expected = {}, [], {}
        self.names = (f"t{i}" for i in itertools.count())

    def constant(self, value):
        self.weights.append(numpy_helper.from_array(np.asarray(value), next(self.names)))
        return self.weights[-1].name

    def input(self, value):
        """Forms share equal inputs, because a model may have only so many."""
        value = np.asarray(value)
        name = f"{value.dtype} {value.shape} {zlib.crc32(value.tobytes())}"
        self.inputs[name] = value
        return name

    def node(self, kind, *inputs, **attributes):
        """Inputs are names, constants, or None where one is left out."""
        names = [
            "" if each is None else each if isinstance(each, str) else self.constant(each)
            for each in inputs
        ]
        while names and not names[-1]:
            names.pop()
        domain, _, kind = kind.rpartition(".")
        domain = "com.microsoft" if domain == "ms" else domain
        output = next(self.names)
        self.nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def operand(self, value, origin):
        if value is None:
            return None
        if origin == "Constant":
            return self.node("Constant", value=numpy_helper.from_array(np.asarray(value)))
        if origin in ("computed", "subgraph"):
            kind = helper.np_dtype_to_tensor_dtype(value.dtype)
            return self.node("Cast", self.input(np.asarray(value, np.int32)), to=kind)
        return self.input(value) if origin == "input" else self.constant(value)

    def expect(self, form, build, expected, origin="initializer", tolerance=0):
        """`build` adds the form's nodes and returns their result."""
        start = len(self.nodes)
        result = build()
        if origin in ("outer scope", "subgraph", "function"):
            body, self.nodes = self.nodes[start:], self.nodes[:start]
            wrap = self.in_function if origin == "function" else self.in_branches
            result = wrap(body, declare(result, expected))
        real = self.node("Cast", result, to=TensorProto.DOUBLE)
        self.results.append(self.node("Reshape", real, np.array([-1])))
        self.expected[f"{form}, {origin}"] = expected.ravel(), tolerance

    def in_branches(self, body, result):
        branch = helper.make_graph(body, "branch", [], [result])
        return self.node("If", self.input(True), then_branch=branch, else_branch=branch)

    def in_function(self, body, result):
        made = {name for node in body for name in node.output} | {""}
        used = sorted({name for node in body for name in node.input} - made)
        name = next(self.names)
        self.functions.append(
            helper.make_function("own", name, used, [result.name], body, self.opsets[:2])
        )
        return self.node(f"own.{name}", *used)

    def model(self):
        inputs = [declare(*each) for each in self.inputs.items()]
        output = helper.make_tensor_value_info("y", TensorProto.DOUBLE, ["count"])
        nodes = [*self.nodes, helper.make_node("Concat", self.results, ["y"], axis=0)]
        graph = helper.make_graph(nodes, "forms", inputs, [output], self.weights)
        return helper.make_model(
            graph, ir_version=10, opset_imports=self.opsets, functions=self.functions
        )

    def wrong(self, output):
        """The names of the forms whose part of the model's output is not as expected."""
        ends = np.cumsum([len(expected) for expected, _ in self.expected.values()])
        parts = zip(self.expected.items(), np.split(output, ends[:-1]), strict=True)
        return [
            name
            for (name, (expected, tolerance)), part in parts
            if not np.allclose(part, expected, rtol=0, atol=tolerance)
        ]


class Product:
    """Operands of given types and quantisation. `origin` is where the second comes from."""

    def __init__(self, forms, a_type, b_type, quantisation, origin):
        self.forms, self.a_type, self.origin = forms, a_type, origin
        self.label = f"{a_type.__name__} x {b_type.__name__}, {quantisation}"
        self.a, self.b = extremes(a_type, ROWS, DEPTH), extremes(b_type, DEPTH, COLUMNS)
        self.has_every_kernel = (a_type, b_type) != (S8, U8)
        self.stated, per_channel, self.zero_points_vary = QUANTISATIONS[quantisation]
        channels = (COLUMNS,) if per_channel else ()
        offsets = np.arange(COLUMNS) - 8 if self.zero_points_vary else 0 if per_channel else -2
        b_zero = (offsets + (128 if b_type == U8 else 0)) * self.stated
        self.a_zero, self.b_zero = a_type(3 * self.stated), np.full(channels, b_zero, b_type)
        self.one, self.b_scale = np.float32(1), np.ones(channels, np.float32)
        self.y_scale, self.y_zero = np.float32(OUTPUT_SCALE), a_type(60 if a_type == U8 else -9)
        a, b = self.a.astype(np.int64), self.b.astype(np.int64)
        self.sums = (a - self.a_zero) @ (b - self.b_zero)

    def left(self, value):
        return self.forms.operand(value, "initializer" if self.origin == "folded" else "input")

    def right(self, value):
        return self.forms.operand(value, self.origin)

    def optional_zero_points(self):
        return (self.a_zero, self.right(self.b_zero)) if self.stated else (None, None)

    def expect(self, operator, build, expected, tolerance=0):
        self.forms.expect(f"{operator}, {self.label}", build, expected, self.origin, tolerance)

    def requantised(self):
        return (np.rint(self.sums / OUTPUT_SCALE) + self.y_zero).astype(self.a_type)

    def quantised_operands(self, a, b):
        right = self.right(b), self.b_scale, self.right(self.b_zero)
        return self.left(a), self.one, self.a_zero, *right

    def dequantised_operands(self, a, b, axis):
        a_zero, b_zero = self.optional_zero_points()
        per_channel = {"axis": axis} if self.b_scale.ndim else {}
        node = self.forms.node
        return (
            node("DequantizeLinear", self.left(a), self.one, a_zero),
            node("DequantizeLinear", self.right(b), self.b_scale, b_zero, **per_channel),
        )


def as_image(matrix):
    """Rows become pixels, so that a 1x1 convolution is the matrices' product."""
    return matrix.T.reshape(1, -1, 2, 2)


def as_kernel(matrix):
    return matrix.T.reshape(COLUMNS, DEPTH, 1, 1)


def add_standard_operators(p):
    node, sums = p.forms.node, p.sums.astype(np.int32)
    image, kernel, y = as_image(p.a), as_kernel(p.b), (p.y_scale, p.y_zero)
    p.expect(
        "MatMulInteger",
        lambda: node("MatMulInteger", p.left(p.a), p.right(p.b), *p.optional_zero_points()),
        sums,
    )
    if not p.b_zero.ndim:
        p.expect(
            "ConvInteger",
            lambda: node("ConvInteger", p.left(image), p.right(kernel), *p.optional_zero_points()),
            as_image(sums),
        )
    if not p.has_every_kernel:
        return
    p.expect(
        "QLinearMatMul",
        lambda: node("QLinearMatMul", *p.quantised_operands(p.a, p.b), *y),
        p.requantised(),
    )
    if not p.zero_points_vary:
        p.expect(
            "QLinearConv",
            lambda: node("QLinearConv", *p.quantised_operands(image, kernel), *y),
            as_image(p.requantised()),
        )


def add_fused_groups(p):
    """The engine turns these groups of float operators into integer ones."""
    node, real = p.forms.node, p.sums.astype(np.float32)

    def product(operator, a, b, axis):
        return node(operator, *p.dequantised_operands(a, b, axis))

    def quantised(*operands):
        return node("QuantizeLinear", product(*operands), p.y_scale, p.y_zero)

    for operator in ("MatMul", "Gemm") if p.forms.opset > 10 else ("MatMul",):
        p.expect(f"DQ {operator}", partial(product, operator, p.a, p.b, 1), real)
        p.expect(f"QDQ {operator}", partial(quantised, operator, p.a, p.b, 1), p.requantised())
    if not p.zero_points_vary:
        convolution = partial(quantised, "Conv", as_image(p.a), as_kernel(p.b), 0)
        p.expect("QDQ Conv", convolution, as_image(p.requantised()))

    def between_floats():
        """Here the engine makes signed activations unsigned."""
        x = node("Sub", p.left(p.a.astype(np.float32)), np.full(DEPTH, p.a_zero, np.float32))
        a = node("DequantizeLinear", node("QuantizeLinear", x, p.one, p.a_zero), p.one, p.a_zero)
        y = node("MatMul", a, p.dequantised_operands(p.a, p.b, 1)[1])
        quantised = node("QuantizeLinear", y, p.y_scale, p.y_zero)
        return node("DequantizeLinear", quantised, p.y_scale, p.y_zero)

    rounded = np.rint(real / OUTPUT_SCALE) * OUTPUT_SCALE
    p.expect("QDQ MatMul between floats", between_floats, rounded)


def add_engines_operators(p):
    node, real = p.forms.node, p.sums.astype(np.float32)
    if not p.has_every_kernel:
        return

    def gemm(*y):
        return node("ms.QGemm", *p.quantised_operands(p.a, p.b), None, *y)

    def to_float():
        operands = p.left(p.a), p.right(p.b), p.one, p.b_scale, *p.optional_zero_points()
        return node("ms.MatMulIntegerToFloat", *operands)

    p.expect("QGemm to float", gemm, real)
    p.expect("QGemm", partial(gemm, p.y_scale, p.y_zero), p.requantised())
    p.expect("MatMulIntegerToFloat", to_float, real)
    if p.a_type == U8:
        add_dynamic_operators(p)
        add_attention(p)


def add_dynamic_operators(p):
    """The floats span 0 to 255, so they are quantised to themselves."""
    node, x = p.forms.node, p.a.astype(np.float32)
    sums = p.a.astype(np.int64) @ (p.b.astype(np.int64) - p.b_zero)
    assert (x.min(), x.max()) == (0, 255)

    def matmul():
        b_zero = p.optional_zero_points()[1]
        return node("ms.DynamicQuantizeMatMul", p.left(x), p.right(p.b), p.b_scale, b_zero)

    def spelled_out():
        a, scale, a_zero = (next(p.forms.names) for _ in range(3))
        quantise = helper.make_node("DynamicQuantizeLinear", [p.left(x)], [a, scale, a_zero])
        p.forms.nodes.append(quantise)
        integers = node("MatMulInteger", a, p.right(p.b), a_zero, p.optional_zero_points()[1])
        real = node("Cast", integers, to=TensorProto.FLOAT)
        return node("Mul", real, node("Mul", scale, p.b_scale))

    p.expect("DynamicQuantizeMatMul", matmul, sums.astype(np.float32))
    if p.forms.opset > 10:
        p.expect("dynamically quantised MatMulInteger", spelled_out, sums.astype(np.float32))
    if p.b_zero.ndim:
        return

    # One step of an LSTM whose gates are all alike, with x as both its input and its state.
    step = np.float32(2**-22)
    gates = np.tile(p.b, 4 * DEPTH // COLUMNS)[np.newaxis]
    z = np.tile(2 * sums * np.float64(step), DEPTH // COLUMNS)
    gate = 1 / (1 + np.exp(-z))
    hidden = (gate * np.tanh(gate * np.tanh(z))).astype(np.float32)

    def lstm():
        state, weights = p.left(x[np.newaxis]), p.right(gates)
        quantisation = step.reshape(1), p.right(p.b_zero.reshape(1))
        inputs = state, weights, weights, None, None, state, None, None, *quantisation * 2
        return node("ms.DynamicQuantizeLSTM", *inputs, hidden_size=DEPTH)

    p.expect("DynamicQuantizeLSTM", lstm, hidden.reshape(1, 1, ROWS, DEPTH), tolerance=1e-5)


def add_attention(p):
    """A sequence of one token attends only to itself, which leaves the product for its value."""

    def attention():
        x, weights = p.left(p.a[:, np.newaxis]), p.right(np.tile(p.b, 3))
        bias = np.zeros(3 * COLUMNS, np.float32)
        scale, zero = (np.tile(each, 3) if each.ndim else each for each in (p.b_scale, p.b_zero))
        zero_points = (p.a_zero, p.right(zero)) if p.stated else ()
        inputs = x, weights, bias, p.one, scale, None, *zero_points
        return p.forms.node("ms.QAttention", *inputs, num_heads=1)

    p.expect("QAttention", attention, p.sums.astype(np.float32)[:, np.newaxis])


def add_blockwise_products(forms):
    """Every block of these floats reaches 127, so it is quantised to itself."""
    depth = 256
    for bits, block, rows in itertools.product((4, 8), (16, 32, 64, 128), (1, 5)):
        a = np.maximum(extremes(S8, rows, depth), -127)
        a[:, ::16] = 127
        b = extremes(U8, COLUMNS, depth) >> (8 - bits)
        packed = b if bits == 8 else b[:, ::2] | b[:, 1::2] << 4
        sums = a.astype(np.int64) @ (b.astype(np.int64) - 2 ** (bits - 1)).T
        blocks = COLUMNS, depth // block
        operands = forms.input(a.astype(np.float32)), packed.reshape(*blocks, -1)
        sizes = {"K": depth, "N": COLUMNS, "bits": bits, "block_size": block}
        build = partial(forms.node, "ms.MatMulNBits", *operands, np.ones(blocks, np.float32))
        forms.expect(
            f"MatMulNBits of {bits} bits in blocks of {block}, {rows} rows",
            partial(build, accuracy_level=4, **sizes),
            sums.astype(np.float32),
        )


def add_shared_operands(forms):
    """Two products share their weights, which a third operator reads as they are."""
    p = Product(forms, U8, S8, "per tensor", "initializer")
    b, b_zero = forms.constant(p.b), forms.constant(p.b_zero)
    other = np.ascontiguousarray(p.b[:, ::-1])

    def integer(weights):
        return forms.node("MatMulInteger", p.left(p.a), weights, p.a_zero, b_zero)

    def group(weights):
        a = forms.node("DequantizeLinear", p.left(p.a), p.one, p.a_zero)
        y = forms.node("MatMul", a, forms.node("DequantizeLinear", weights, p.one, b_zero))
        return forms.node("QuantizeLinear", y, p.y_scale, p.y_zero)

    for build, result in ((integer, p.sums.astype(np.int32)), (group, p.requantised())):
        p.expect(f"first {build.__name__} of shared weights", partial(build, b), result)
        p.expect(f"second {build.__name__} of shared weights", partial(build, b), result)
        p.expect(f"{build.__name__} of a shared zero point", partial(build, other), result[:, ::-1])
    p.expect("shared weights themselves", partial(forms.node, "Transpose", b), p.b.T)


def add_window_convolutions(forms):
    """The engine has other kernels for windows, with padding, and for one channel in a group."""
    for a_type, groups in itertools.product((U8, S8), (1, DEPTH)):
        p = Product(forms, a_type, S8, "scales per channel", "initializer")
        image, kernel = as_image(p.a), extremes(S8, DEPTH, DEPTH // groups, 3, 3)
        padded = np.pad(image[0].astype(np.int64) - p.a_zero, ((0, 0), (1, 1), (1, 1)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
        formula = "chwij,ocij->ohw" if groups == 1 else "ohwij,ocij->ohw"
        sums = np.einsum(formula, windows, kernel.astype(np.int64))
        scale = OUTPUT_SCALE * (2 if groups == 1 else 1 / 16)
        operands = p.left(image), p.one, p.a_zero, kernel, p.one, S8(0), np.float32(scale), p.y_zero
        build = partial(forms.node, "QLinearConv", *operands, group=groups, pads=[1] * 4)
        p.expect(f"3x3 QLinearConv in {groups} groups", build, np.rint(sums / scale) + p.y_zero)


def every_kind():
    """All types in all quantisations, and the types that can saturate from all origins."""
    yield from itertools.product((U8, S8), (U8, S8), QUANTISATIONS, ["initializer"])
    yield from itertools.product([U8], [S8], ["no zero points", "per tensor"], ORIGINS[1:])
    yield U8, S8, "zero points per channel", "input"
    yield from itertools.product([S8], (U8, S8), ["per tensor"], ["input"])


def every_form(opset, kinds=None):
    """`kinds` holds the arguments of each Product, and is every_kind() by default."""
    forms = Forms(opset)
    for kind in kinds or every_kind():
        product = Product(forms, *kind)
        add_standard_operators(product)
        add_engines_operators(product)
        if opset >= 13 or not product.b_scale.ndim:
            add_fused_groups(product)
    add_window_convolutions(forms)
    add_blockwise_products(forms)
    add_shared_operands(forms)
    return forms
