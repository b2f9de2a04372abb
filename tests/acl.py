"""AscendCL through ctypes, with NumPy arrays as the host's side. Failures raise."""

import ctypes
import os
from ctypes import byref, c_char_p, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path

import ml_dtypes
import numpy as np

STAGE = Path(__file__).resolve().parent.parent / os.environ.get("NPUD_TEST_TREE", "build") / "stage"
library = ctypes.CDLL(str(STAGE / "lib/npud/ascendcl/libopapi.so"))
library.aclGetRecentErrMsg.restype = c_char_p

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
NAMES = "float32 float16 int8 int32 uint8 - int16 uint16 uint32 int64 uint64"
NAMES += " float64 bool - complex64 complex128"
TYPES = {np.dtype(name): code for code, name in enumerate(NAMES.split()) if name != "-"} | {
    BFLOAT16: 16
}
HOST_TO_HOST, TO_DEVICE, TO_HOST, ON_DEVICE = range(4)


class Failure(Exception):
    def __init__(self, code):
        self.code, self.message = code, (library.aclGetRecentErrMsg() or b"").decode()
        super().__init__(code, self.message)


def as_argument(value):
    """Whole numbers fill a register, whatever their C type."""
    if isinstance(value, np.ndarray):
        return c_void_p(value.ctypes.data)
    return c_int64(value) if isinstance(value, int) else value


def ask(name, result, *arguments):
    function = getattr(library, name)
    function.restype = result
    return function(*map(as_argument, arguments))


def call(name, *arguments):
    if code := ask(name, ctypes.c_int, *arguments):
        raise Failure(code)


def give(name, *arguments, kind=c_void_p):
    """For a call whose first argument is the place for its result."""
    result = kind()
    call(name, byref(result), *arguments)
    return result.value


def create(name, *arguments):
    return c_void_p(ask(name, c_void_p, *arguments))


def malloc(size):
    return give("aclrtMalloc", size, 0)


def upload(array):
    address = malloc(max(array.nbytes, 1))
    call("aclrtMemcpy", address, array.nbytes, array, array.nbytes, TO_DEVICE)
    return address


def download(address, like):
    array = np.empty_like(like)
    call("aclrtMemcpy", array, array.nbytes, address, array.nbytes, TO_HOST)
    return array


def raw_tensor(address, dtype, shape, strides, offset=0):
    shape, strides = np.array(shape, np.int64), np.array(strides, np.int64)
    code = dtype if isinstance(dtype, int) else TYPES[np.dtype(dtype)]
    return create("aclCreateTensor", shape, len(shape), code, strides, offset, 2, None, 0, address)


class Storage:
    """A dense array's twin on the device."""

    def __init__(self, array):
        self.array, self.address = array, upload(array)

    def tensor(self, view=None):
        """`view` is a NumPy view of the array."""
        view = self.array if view is None else view
        offset = (view.ctypes.data - self.array.ctypes.data) // view.itemsize
        strides = [stride // view.itemsize for stride in view.strides]
        return raw_tensor(self.address, view.dtype, view.shape, strides, offset)

    def fetch(self):
        self.array[...] = download(self.address, self.array)
        return self.array


def scalar(value, dtype=None):
    array = np.array(value, dtype)
    return create("aclCreateScalar", array, TYPES[array.dtype])


def tensor_list(tensors):
    return create("aclCreateTensorList", (c_void_p * len(tensors))(*tensors), len(tensors))


def prepare(name, *operands):
    size, executor = c_uint64(1), c_void_p()
    call(f"aclnn{name}GetWorkspaceSize", *operands, byref(size), byref(executor))
    assert size.value == 0
    return executor


def launch(name, *operands, stream=None):
    call(f"aclnn{name}", None, 0, prepare(name, *operands), stream)


def run(name, *operands):
    launch(name, *operands)
    call("aclrtSynchronizeStream", None)


def memory_used():
    free, total = c_size_t(), c_size_t()
    call("aclrtGetMemInfo", 1, byref(free), byref(total))
    return total.value - free.value
