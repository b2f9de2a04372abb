"""The aclnn operators beside PyTorch's, under `npud --`. docs/performance.md has the method."""

import re
import statistics
import sys
import time
from ctypes import byref, c_uint64, c_void_p
from pathlib import Path

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).parent.parent))
import acl

SIDE = 2048
TYPES = {
    "f32": (np.float32, torch.float32),
    "f16": (np.float16, torch.float16),
    "bf16": (acl.BFLOAT16, torch.bfloat16),
}


def compare(label, ours, theirs, target, rounds=4):
    """Times them in turns, each after the other's threads have stopped spinning."""
    samples = [], []
    for _ in range(rounds):
        for action, times in zip((ours, theirs), samples, strict=True):
            time.sleep(0.25 if action is ours else 0.01)
            action()
            end = time.perf_counter() + 0.06
            while (start := time.perf_counter()) < end:
                action()
                times.append(time.perf_counter() - start)
    mine, other = (statistics.median(times) * 1e6 for times in samples)
    label = f"{label}: {mine:.0f} us, PyTorch {other:.0f} us"
    print(f"> {label:<58} {other / mine:>13.2f}x    ({target})", flush=True)


def operator(name, *operands):
    first, second = (
        getattr(acl.library, f"aclnn{name}{phase}") for phase in ("GetWorkspaceSize", "")
    )
    size, executor = c_uint64(), c_void_p()

    def run():
        if (
            first(*operands, byref(size), byref(executor))
            or second(None, size, executor, None)
            or acl.library.aclrtSynchronizeStream(None)
        ):
            raise acl.Failure(-1)

    return run


def their_function(name):
    own = {
        "Relu": lambda x, out: torch.clamp_min(x, 0, out=out),
        "Zero": lambda _, out: out.zero_(),
    }
    if name in own or hasattr(torch, name.lower()):
        return own.get(name) or getattr(torch, name.lower())
    return getattr(torch.ops.aten, name.lower()).out


def operands(kind, low=0.1, high=10):
    x = np.random.default_rng(1).uniform(low, high, (SIDE, SIDE)).astype(np.float32)
    theirs = torch.from_numpy(x).to(TYPES[kind][1])
    x = x.astype(TYPES[kind][0])
    return acl.Storage(x), acl.Storage(x.copy()), theirs, torch.empty_like(theirs)


def main():
    acl.call("aclInit", None)
    acl.call("aclrtSetDevice", 0)
    print(f"  PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    for kind in TYPES:
        source, target, x, out = operands(kind)
        for name in ("Cos", "Log"):
            function = their_function(name)
            for form, view, their_view in (
                ("dense", source.array, x),
                ("transposed", source.array.T, x.T),
            ):
                ours = operator(name, source.tensor(view), target.tensor())
                compare(
                    f"{name}, {kind}, {form}",
                    ours,
                    lambda f=function, v=their_view, o=out: f(v, out=o),
                    "must: 1, aim: 2",
                )
    source, target, x, out = operands("f32", -1e7, 1e7)
    compare(
        "Cos, f32, up to 1e7",
        operator("Cos", source.tensor(), target.tensor()),
        lambda: torch.cos(x, out=out),
        "must: 1",
    )

    # The logarithm of a logarithm soon turns to NaN, so both sides alternate with the exponential.
    arrays = np.random.default_rng(1).uniform(1, 2, (200, 1000)).astype(np.float32)
    tensors = acl.tensor_list([acl.Storage(row).tensor() for row in arrays])
    log, exp = operator("ForeachLogInplace", tensors), operator("ForeachExpInplace", tensors)
    rows = [torch.tensor(row) for row in arrays]
    compare(
        "ForeachLogInplace and back, 200 x 1000",
        lambda: (log(), exp()),
        lambda: (torch._foreach_log_(rows), torch._foreach_exp_(rows)),
        "must: 2",
    )

    table = (acl.STAGE.parent.parent / "proto/tensor/operators.def").read_text()
    for kind in sys.argv[1:] or ["f32"]:
        source, target, x, out = operands(kind, 0.01, 0.99)
        for name in re.findall(r"^NPUD_UNARY\((\w+)", table, re.MULTILINE):
            ours, function = operator(name, source.tensor(), target.tensor()), their_function(name)
            compare(
                f"{name}, {kind}",
                ours,
                lambda f=function, x=x, o=out: f(x, out=o),
                "must: 0.67",
                rounds=2,
            )
        ours = operator(
            "Add", source.tensor(), source.tensor(source.array[0]), acl.scalar(2), target.tensor()
        )
        compare(
            f"Add of a row, {kind}",
            ours,
            lambda x=x, o=out: torch.add(x, x[0], alpha=2, out=o),
            "must: 0.67",
        )
        ours = operator("Muls", source.tensor(), acl.scalar(2), target.tensor())
        compare(f"Muls, {kind}", ours, lambda x=x, o=out: torch.mul(x, 2, out=o), "must: 0.67")


if __name__ == "__main__":
    main()
