"""The aclnn operators against NumPy in double precision, over seeded types, shapes and strides."""

import math
import re

import acl
import ml_dtypes
import numpy as np
import pytest
from acl import BFLOAT16, Storage

pytestmark = [pytest.mark.usefixtures("ascendcl"), pytest.mark.filterwarnings("ignore")]

FLOATS = [np.dtype(name) for name in ("float32", "float16", BFLOAT16, "float64")]
COMPLEX = [np.dtype("complex64"), np.dtype("complex128")]
INTEGERS = [np.dtype(name) for name in ("int8", "uint8", "int16", "int32", "int64")]
BOOL = np.dtype(bool)
NULL, INVALID, TILING = 161001, 161002, 561002

erf, erfc = (np.vectorize(function, otypes=[float]) for function in (math.erf, math.erfc))
REFERENCES = {
    "Acos": np.arccos,
    "Asin": np.arcsin,
    "Atan": np.arctan,
    "Erf": erf,
    "Erfc": erfc,
    "Gelu": lambda x: x * erfc(-x / math.sqrt(2)) / 2,
    "Hardsigmoid": lambda x: np.clip(x + 3, 0, 6) / 6,
    "Hardswish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "Neg": np.negative,
    "Relu": lambda x: np.maximum(x, 0),
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Silu": lambda x: x / (1 + np.exp(-x)),
    "Zero": np.zeros_like,
}


def table(paths):
    text = (paths.root / "proto/tensor/operators.def").read_text()
    return re.findall(r"^NPUD_UNARY\((\w+), ([^,]+),", text, re.MULTILINE)


def reference(name, x):
    return (REFERENCES.get(name) or getattr(np, name.lower()))(wide(x))


def wide(array):
    return array.astype(complex if array.dtype in COMPLEX else float)


def values(random, count, dtype):
    if dtype == BOOL:
        return random.random(count) < 0.5
    if dtype in INTEGERS:
        return random.integers(0 if dtype.kind == "u" else -9, 10, count).astype(dtype)
    real, imaginary = random.standard_normal((2, count)) * random.choice([0.5, 3])
    return (real + 1j * imaginary if dtype in COMPLEX else real).astype(dtype)


def random_shape(random):
    rank = random.choice([0, 1, 1, 2, 2, 3, 4, 8])
    most = {1: 9000, 2: 150, 3: 24, 4: 9}.get(rank, 3)
    return tuple(int(n) for n in random.integers(1, most, rank))


def random_view(random, shape, dtype):
    """Dense, or else transposed, sliced, stepped and reversed at random."""
    plain = random.random() < 0.3
    order = np.arange(len(shape)) if plain else random.permutation(len(shape))
    steps = [1 if plain or len(shape) > 4 else int(random.choice([1, 1, 2, -1])) for _ in shape]
    starts = [0 if plain else int(random.integers(2)) for _ in shape]
    outer = [
        start + shape[d] * abs(step) for d, step, start in zip(order, steps, starts, strict=True)
    ]
    storage = Storage(values(random, math.prod(outer), dtype))
    view = storage.array.reshape(outer)[(*(slice(start, None) for start in starts), ...)]
    view = view[(*(slice(None, None, step) for step in steps), ...)]
    return storage, view.transpose(np.argsort(order))


def check(storage, view, expected, label, single=False):
    """The view holds the result, and nothing around it has changed."""
    before = storage.array.copy()
    got = storage.fetch().copy()
    result = view.copy()
    storage.array[...] = before
    view[...] = result
    assert storage.array.tobytes() == got.tobytes(), label
    if view.dtype in INTEGERS or view.dtype == BOOL:
        assert np.array_equal(result, np.asarray(expected).astype(np.int64).astype(view.dtype)), (
            label
        )
        return
    epsilon = float(ml_dtypes.finfo(view.dtype).eps)
    tolerance = max(epsilon, 8 * (2**-23 if single or epsilon > 1e-10 else 2**-52))
    expected = wide(np.asarray(expected).astype(view.dtype))
    np.testing.assert_allclose(
        wide(result), expected, rtol=tolerance, atol=tolerance, err_msg=label
    )


def pick(random, choices):
    return choices[random.integers(len(choices))]


def test_every_unary_operator_in_every_form(paths, transport):
    random = np.random.default_rng(["local", "remote"].index(transport))
    for name, domain in table(paths):
        types = FLOATS + (COMPLEX if "kComplex" in domain else []) + [pick(random, INTEGERS)]
        for dtype in types:
            shape, label = random_shape(random), f"{name} of {dtype}"
            source, x = random_view(random, shape, dtype)
            stays = dtype not in INTEGERS or "kIntegers" in domain
            target, out = random_view(random, shape, dtype if stays else pick(random, FLOATS))
            expected = reference(name, x)
            acl.run(name, source.tensor(x), target.tensor(out))
            check(target, out, expected, label, single=dtype in INTEGERS)
            if stays:
                acl.run(f"Inplace{name}", source.tensor(x))
                check(source, x, expected, label)

        dtype = pick(random, FLOATS[:3])
        inputs = [random_view(random, random_shape(random), dtype) for _ in range(3)]
        outputs = [random_view(random, x.shape, dtype) for _, x in inputs]
        x, out = (acl.tensor_list([s.tensor(v) for s, v in side]) for side in (inputs, outputs))
        expected = [reference(name, view) for _, view in inputs]
        acl.run(f"Foreach{name}", x, out)
        acl.run(f"Foreach{name}Inplace", x)
        for (storage, view), result in zip(inputs + outputs, expected * 2, strict=True):
            check(storage, view, result, f"Foreach{name} of {dtype}")
        for tensors in (x, out):
            acl.call("aclDestroyTensorList", tensors)


def test_cos_from_every_listed_type_into_every_listed_type():
    random = np.random.default_rng(2)
    for dtype in [*FLOATS, *COMPLEX, *INTEGERS, BOOL]:
        for result in COMPLEX + ([] if dtype in COMPLEX else FLOATS):
            shape = random_shape(random)
            (source, x), (target, out) = (random_view(random, shape, t) for t in (dtype, result))
            acl.run("Cos", source.tensor(x), target.tensor(out))
            single = dtype not in ("float64", "complex128")
            check(target, out, np.cos(wide(x)), f"{dtype} to {result}", single)


def applied(name, array, *more):
    source, target = Storage(array), Storage(np.empty_like(array))
    acl.run(name, source.tensor(), *more, target.tensor())
    result = target.fetch()
    for storage in (source, target):
        acl.call("aclrtFree", storage.address)
    return result


@pytest.mark.parametrize("name", ["Cos", "Sin"])
def test_is_within_an_ulp_even_next_to_its_zeros(name):
    spread = np.arange(0, np.float32(3e38).view(np.uint32), 1021, np.uint32).view(np.float32)
    zeros = (np.arange(2 * 3_200_000) * (np.pi / 2)).astype(np.float32)
    for x in (spread, -spread, zeros):
        exact = reference(name, x)
        assert np.max(abs(applied(name, x) - exact) / np.spacing(abs(exact).astype(np.float32))) < 1
    x = np.random.default_rng(3).uniform(-1e7, 1e7, 500_000)
    exact = getattr(np, name.lower())(x.astype(np.longdouble))
    assert np.max(abs(applied(name, x) - exact) / np.spacing(abs(exact).astype(float))) <= 2


@pytest.mark.parametrize("dtype", FLOATS[1:3], ids=str)
def test_every_16_bit_float(dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype)
    assert np.array_equal(wide(applied("Neg", x)), -wide(x), equal_nan=True)
    for name in ("Cos", "Log"):
        got, exact = applied(name, x), reference(name, x).astype(np.float32).astype(dtype)
        assert np.array_equal(np.isnan(wide(got)), np.isnan(wide(exact)))
        apart = abs(got.view(np.uint16).astype(int) - exact.view(np.uint16))
        assert apart[~np.isnan(wide(got))].max() <= 1


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_special_values_follow_ieee(dtype, paths):
    x = np.array([np.nan, np.inf, -np.inf, 0, -0.0, -1, 1] * 11).astype(dtype)
    for name, _ in table(paths):
        expected = np.nan_to_num(reference(name, x)) if name == "Sign" else reference(name, x)
        np.testing.assert_allclose(wide(applied(name, x)), expected, rtol=0.01, err_msg=name)
    assert list(np.signbit(wide(applied("Sin", x)[3:5]))) == [False, True]


def test_a_result_never_depends_on_where_its_element_lies():
    x = np.random.default_rng(4).uniform(0, 50, 100_003).astype(np.float32)
    x[::1000] = 1e30
    for name in ("Cos", "Log", "Erf"):
        whole = applied(name, x)
        assert all(
            np.array_equal(applied(name, x[n : n + n]), whole[n : n + n]) for n in (1, 7, 33, 5001)
        )


def test_arithmetic_broadcasts_in_every_form():
    random = np.random.default_rng(5)
    formulas = {
        "Add": lambda a, b: a + 3 * b,
        "Sub": lambda a, b: a - 3 * b,
        "Mul": np.multiply,
        "Div": np.divide,
    }
    for name, formula in list(formulas.items()) * 25:
        family = pick(random, [FLOATS, FLOATS, COMPLEX, INTEGERS])
        shape = random_shape(random)
        smaller = tuple(pick(random, [n, n, 1]) for n in shape)[random.integers(len(shape) + 1) :]
        source, a = random_view(random, shape, pick(random, family))
        other, b = random_view(random, smaller, pick(random, family + INTEGERS + [BOOL]))
        whole = family is INTEGERS and name == "Div"
        target, out = random_view(random, shape, pick(random, FLOATS if whole else family))
        alpha = (
            [acl.scalar(3, pick(random, ["float32", "int64"]))] if name in ("Add", "Sub") else []
        )
        label = f"{name} of {a.dtype} {shape} and {b.dtype} {smaller}"
        if family is COMPLEX and name == "Div" and not b.all():
            continue
        single = "float64" not in (a.dtype, b.dtype)
        x, y = source.tensor(a), other.tensor(b)
        acl.run(name, y, x, *alpha, target.tensor(out))
        check(target, out, formula(wide(b), wide(a)), label, single)
        number = 2 if family is INTEGERS else 2.5
        acl.run(f"{name}s", x, acl.scalar(number), *alpha, target.tensor(out))
        check(target, out, formula(wide(a), number), label, a.dtype != "float64")
        if whole:
            continue
        for form, operand, value in (("", y, wide(b)), ("s", acl.scalar(number), number)):
            expected = formula(wide(a), value)
            acl.run(f"Inplace{name}{form}", x, operand, *alpha)
            if np.isfinite(wide(a)).all() or family is not COMPLEX:
                check(source, a, expected, label)


def test_large_integers_stay_exact():
    x = np.array([2**62 + 1, -(2**62) - 1])
    assert list(applied("Adds", x, acl.scalar(2**53 + 1), acl.scalar(1))) == list(x + 2**53 + 1)
    assert list(applied("Abs", x)) == list(applied("Round", abs(x))) == [2**62 + 1] * 2


def test_casts_between_all_types():
    random = np.random.default_rng(6)
    for source in acl.TYPES:
        x = abs(wide(values(random, 70, FLOATS[0]))).astype(source)
        for target in acl.TYPES:
            out = Storage(np.zeros(70, target))
            acl.run("Cast", Storage(x).tensor(), acl.TYPES[target], out.tensor())
            assert np.array_equal(out.fetch(), wide(x).real.astype(target)), (source, target)
    out = Storage(np.zeros(5, np.int8))
    acl.run("Cast", Storage(np.array([np.nan, 1e9, -1e9, -1.9, 1.9])).tensor(), 2, out.tensor())
    assert list(out.fetch()) == [0, 127, -128, -1, 1]

    edges = np.array([65519.9, 65520, 2**-25, 1.5 * 2**-24, 1 + 2**-11, 1 + 3 * 2**-11, 1e10])
    for dtype in FLOATS[1:3]:
        out = Storage(np.zeros(7, dtype))
        acl.run("Cast", Storage(edges).tensor(), acl.TYPES[dtype], out.tensor())
        assert np.array_equal(out.fetch(), edges.astype(np.float32).astype(dtype))


def test_activations_with_parameters():
    x = np.linspace(-6, 6, 100, dtype=np.float32)
    by_tanh = x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * wide(x) ** 3)))
    assert np.allclose(applied("GeluV2", x, 0), reference("Gelu", x), atol=1e-6)
    assert np.allclose(applied("GeluV2", x, 1), by_tanh, atol=1e-6)
    assert np.array_equal(applied("LeakyRelu", x, acl.scalar(0.25)), np.where(x < 0, x / 4, x))


def test_overlapping_views_and_repeated_members_act_in_order():
    x = np.arange(300_000, dtype=np.float32)
    storage = Storage(x.copy())
    acl.run("Neg", storage.tensor(storage.array[:-1]), storage.tensor(storage.array[1:]))
    assert np.array_equal(storage.fetch()[1:], -x[:-1])
    square = storage.array[:250_000].reshape(500, 500)
    expected = square + square.T
    acl.run("InplaceAdd", storage.tensor(square), storage.tensor(square.T), acl.scalar(1))
    storage.fetch()
    assert np.array_equal(square, expected)

    storage = Storage(x * 0 + 16)
    twice = acl.tensor_list([storage.tensor()] * 2)
    acl.run("ForeachSqrtInplace", twice)
    acl.call("aclDestroyTensorList", twice)
    assert (storage.fetch() == 2).all()


def test_a_list_of_any_length_is_one_job_and_empty_tensors_are_none(ascendcl):
    def jobs():
        return ascendcl.status()["clients"][0]["jobs"]

    storage = Storage(np.full((5000, 3), np.e, np.float32))
    empty = acl.raw_tensor(None, "float32", [2, 0], [1, 1])
    tensors = acl.tensor_list([empty, *(storage.tensor(row) for row in storage.array)])
    before = jobs()
    acl.run("ForeachLogInplace", tensors)
    acl.run("ForeachLogInplace", acl.tensor_list([]))
    acl.run("Cos", empty, empty)
    assert jobs() == before + 1 and np.allclose(storage.fetch(), 1)


def test_the_stated_errors(fails):
    storage = Storage(np.ones(64, np.float32))

    def tensor(dtype="float32", shape=(4,), strides=None, offset=0):
        return acl.raw_tensor(storage.address, dtype, shape, strides or [1] * len(shape), offset)

    def members(*tensors):
        return acl.tensor_list(list(tensors))

    good, nine, one = tensor(), tensor(shape=[1] * 9), acl.scalar(1)
    for code, words, name, *operands in [
        (NULL, "self is null", "Cos", None, good),
        (NULL, "out is null", "Cos", good, None),
        (NULL, "self is null", "InplaceCos", None),
        (NULL, "x is null", "ForeachLogInplace", None),
        (NULL, "member", "ForeachLogInplace", members(good, None)),
        (NULL, "alpha is null", "Add", good, good, None, good),
        (NULL, "other is null", "Muls", good, None, good),
        (INVALID, "uint32", "Cos", tensor("uint32"), good),
        (INVALID, "does not take", "Cos", tensor(13), good),
        (INVALID, "int32 cannot hold", "Cos", good, tensor("int32")),
        (INVALID, "int32 cannot hold", "InplaceCos", tensor("int32")),
        (INVALID, "complex, which", "Cos", tensor("complex64"), good),
        (INVALID, "complex numbers", "InplaceErf", tensor("complex64")),
        (INVALID, "must have 4", "Cos", good, tensor(shape=(2, 2), strides=(2, 1))),
        (INVALID, "9 dimensions", "Cos", nine, nine),
        (INVALID, "9 dimensions", "InplaceCos", nine),
        (INVALID, "cannot have shape", "InplaceCos", tensor(shape=(-1,))),
        (INVALID, "cannot have shape", "InplaceCos", tensor(shape=(2**40, 2**40))),
        (INVALID, "not float64", "ForeachLogInplace", members(tensor("float64"))),
        (TILING, "another type", "ForeachLogInplace", members(good, tensor("float16"))),
        (TILING, "8 dimensions", "ForeachLogInplace", members(good, nine)),
        (INVALID, "1 and 2 tensors", "ForeachCos", members(good), members(good, good)),
        (INVALID, "do not broadcast", "Mul", good, tensor(shape=(3,)), good),
        (INVALID, "cannot hold", "InplaceAdds", tensor("int8"), acl.scalar(0.5), one),
        (INVALID, "type to cast to", "Cast", good, 1, good),
        (INVALID, "mode is 2", "GeluV2", good, 2, good),
        (INVALID, "outside its allocation", "InplaceCos", tensor(offset=61)),
        (INVALID, "outside its allocation", "Cos", tensor(offset=2, strides=[-1]), good),
        (INVALID, "outside its allocation", "Cos", tensor(strides=[2**62]), good),
        (INVALID, "outside its allocation", "InplaceCos", tensor(offset=2**62)),
        (INVALID, "overlaps itself", "InplaceCos", tensor(strides=[0])),
        (INVALID, "overlaps itself", "InplaceCos", tensor(shape=(4, 3), strides=(2, 3))),
        (
            INVALID,
            "no device memory",
            "InplaceCos",
            acl.raw_tensor(storage.array, "float32", [1], [1]),
        ),
    ]:
        assert fails(code, words, acl.prepare, name, *operands)
    assert acl.library.aclGetRecentErrMsg() is None
    assert fails(
        NULL,
        "executor",
        acl.call,
        "aclnnCosGetWorkspaceSize",
        good,
        good,
        storage.array.copy(),
        None,
    )
    assert fails(NULL, "executor is null", acl.call, "aclnnCos", None, 0, None, None)
    assert (storage.fetch() == 1).all()

    executor = acl.prepare("InplaceNeg", tensor(shape=(3, 2), strides=(2, 3)))  # they interleave
    acl.call("aclnnInplaceNeg", None, 0, executor, None)
    assert fails(INVALID, "used up", acl.call, "aclnnInplaceNeg", None, 0, executor, None)
    acl.call("aclrtSynchronizeDevice")
    assert list(np.flatnonzero(storage.fetch() < 0)) == [0, 2, 3, 4, 5, 7]

    discarded, late = acl.prepare("InplaceCos", good), acl.prepare("InplaceCos", good)
    acl.call("aclDestroyAclOpExecutor", discarded)
    acl.call("aclrtFree", storage.address)
    acl.malloc(256)
    assert fails(INVALID, "used up", acl.call, "aclnnInplaceCos", None, 0, discarded, None)
    assert fails(INVALID, "freed since", acl.call, "aclnnInplaceCos", None, 0, late, None)
    assert fails(INVALID, "or freed", acl.prepare, "InplaceCos", good)
