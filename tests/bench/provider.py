"""OpenVINO's provider beside the `cpu` device. docs/performance.md has the method."""

import os
import statistics
import subprocess
import sys
import time
from ctypes import byref, c_size_t, c_uint32, c_void_p
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent))
import acl
import openvino as intel

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
BUILD = acl.STAGE.parent
MODELS = {"f32": BUILD / "models/resnet50.onnx", "int8": BUILD / "models/resnet50.int8.onnx"}
IMAGE = np.random.default_rng(1).standard_normal((1, 3, 224, 224), np.float32)


def quantise():
    from onnxruntime import quantization

    class Calibration(quantization.CalibrationDataReader):
        feeds = iter([{"image": IMAGE}])

        def get_next(self):
            return next(self.feeds, None)

    quantization.quantize_static(
        *MODELS.values(), Calibration(), activation_type=quantization.QuantType.QUInt8
    )


def runner(device, path):
    model = c_uint32()
    acl.call("aclrtSetDevice", device)
    acl.call("aclmdlLoadFromFile", bytes(path), byref(model))
    datasets = []
    for storage in (acl.Storage(IMAGE.copy()), acl.Storage(np.zeros(1000, np.float32))):
        for name in ("aclmdlCreateDataset", "aclCreateDataBuffer"):
            getattr(acl.library, name).restype = c_void_p
        datasets.append(c_void_p(acl.library.aclmdlCreateDataset()))
        buffer = acl.library.aclCreateDataBuffer(
            c_void_p(storage.address), c_size_t(storage.array.nbytes)
        )
        acl.call("aclmdlAddDatasetBuffer", datasets[-1], c_void_p(buffer))
    return lambda: acl.call("aclmdlExecute", model, *datasets)


def measure():
    acl.call("aclInit", None)
    cases = {
        "cpu, f32": runner(0, MODELS["f32"]),
        "OpenVINO, f32": runner(1, MODELS["f32"]),
        "OpenVINO, bf16": runner(2, MODELS["f32"]),
        "cpu, int8": runner(0, MODELS["int8"]),
        "OpenVINO, int8": runner(1, MODELS["int8"]),
    }
    times = {name: [] for name in cases}
    for _ in range(3):
        for name, run in cases.items():
            for _ in range(8):
                start = time.perf_counter()
                run()
                times[name].append(time.perf_counter() - start)
    for name, samples in times.items():
        print(f"  ResNet-50, {name:<47} p50 {statistics.median(samples) * 1e3:>9.1f} ms")


def main():
    if not MODELS["int8"].exists():
        quantise()
    devices = [*intel.engine_flags(intel.ON_INTEL), "--device", "cpu"]
    for precision in ("f32", "bf16"):
        devices += intel.device_flags(intel.ON_INTEL, precision)
    daemon = [acl.STAGE / "bin/npud", "--state-dir", BUILD / "state", *devices]
    own = {**os.environ, "NPUD_BENCH_INSIDE": "1"}
    subprocess.run([*daemon, "--", sys.executable, __file__], check=True, env=own)


if __name__ == "__main__":
    measure() if "NPUD_BENCH_INSIDE" in os.environ else main()
