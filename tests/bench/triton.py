"""npud beside the Triton server, under perf_analyzer. docs/performance.md has the method."""

import os
import re
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import onnx

BUILD = Path(__file__).resolve().parent.parent.parent / "build"
ANALYZER = BUILD / "deps/perf_analyzer"
PACKAGES = next((BUILD / "deps/triton/lib").glob("python3*/site-packages"))
MODELS = {"mlp": BUILD / "cmake/tests/models/mlp.onnx", "resnet50": BUILD / "models/resnet50.onnx"}

# This build of Triton has only the Python backend, so that is what calls the engine.
BACKEND = """
import sys

sys.path.insert(0, {packages!r})
import onnxruntime
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, arguments):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = {threads}
        self.session = onnxruntime.InferenceSession({path!r}, options)

    def execute(self, requests):
        responses = []
        for request in requests:
            (y,) = self.session.run(None, {{x.name(): x.as_numpy() for x in request.inputs()}})
            responses.append(triton.InferenceResponse([triton.Tensor({output!r}, y)]))
        return responses
"""


def port_of(kind, value):
    dims = [dimension.dim_value or -1 for dimension in value.type.tensor_type.shape.dim]
    return f'{kind} {{ name: "{value.name}" data_type: TYPE_FP32 dims: {dims} }}\n'


def write_repositories(folder):
    """Triton gets each model twice: one instance on all cores, and one instance for each core."""
    (folder / "npud").mkdir()
    for name, path in MODELS.items():
        (folder / "npud" / f"{name}.onnx").symlink_to(path.resolve())
        graph = onnx.load(path).graph
        for form, threads, count in (("wide", 0, 1), ("narrow", 1, len(os.sched_getaffinity(0)))):
            model = folder / "triton" / f"{name}_{form}"
            (model / "1").mkdir(parents=True)
            code = BACKEND.format(
                packages=str(PACKAGES),
                threads=threads,
                path=str(path.resolve()),
                output=graph.output[0].name,
            )
            (model / "1/model.py").write_text(code)
            ports = port_of("input", graph.input[0]) + port_of("output", graph.output[0])
            instances = f"instance_group {{ count: {count} kind: KIND_CPU }}"
            (model / "config.pbtxt").write_text(f'backend: "python"\n{ports}{instances}\n')


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def start(stack, command, ports, **options):
    server = stack.enter_context(subprocess.Popen(list(map(str, command)), **options))
    stack.callback(server.terminate)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while server.poll() is None:
        try:
            direct.open(f"http://127.0.0.1:{ports['http']}/v2/health/ready")
            return ports
        except OSError:
            time.sleep(0.2)
    raise SystemExit(f"{command[0]} did not start")


def start_npud(stack, folder):
    ports = {"grpc": free_port(), "http": free_port()}
    flags = ["--listen", f"127.0.0.1:{ports['grpc']}", "--http", f"127.0.0.1:{ports['http']}"]
    flags += ["--models", folder / "npud", "--state-dir", folder, "--log-level", "warning"]
    return start(stack, [BUILD / "stage/bin/npud", *flags], ports)


def start_triton(stack, folder):
    home, ports = PACKAGES / "pytriton/tritonserver", {"grpc": free_port(), "http": free_port()}
    stub = home / "python_backend_stubs" / PACKAGES.parent.name.removeprefix("python")
    shutil.copy(stub / "triton_python_backend_stub", home / "backends/python")
    flags = [f"--model-repository={folder / 'triton'}", f"--backend-directory={home / 'backends'}"]
    flags += [f"--{name}-port={port}" for name, port in ports.items()]
    flags += ["--grpc-address=127.0.0.1", "--http-address=127.0.0.1", "--allow-metrics=false"]
    own = {
        **os.environ,
        "ORT_DISABLE_TELEMETRY": "1",
        "PYTHONPATH": str(PACKAGES),
        "LD_LIBRARY_PATH": str(PACKAGES / "nvidia_pytriton.libs"),
    }
    log = stack.enter_context((BUILD / "triton.log").open("w"))
    return start(stack, [home / "bin/tritonserver", *flags], ports, env=own, stdout=log, stderr=log)


def rate(ports, protocol, model, concurrency):
    flags = ["-i", protocol, "-u", f"127.0.0.1:{ports[protocol]}", "-m", model, "-s", "999"]
    flags += ["--concurrency-range", str(concurrency)]
    flags += ["-p", "300"] if "mlp" in model else ["-p", "800", "--shape", "image:1,3,224,224"]
    own = {"LD_LIBRARY_PATH": str(ANALYZER / "nvidia/cuda_runtime/lib")}
    text = subprocess.check_output([ANALYZER / "bin/perf_analyzer", *flags], env=own, text=True)
    return float(re.search(r"throughput: ([\d.]+)", text)[1])


def main():
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        write_repositories(Path(name))
        npud, triton = start_npud(stack, Path(name)), start_triton(stack, Path(name))
        for model, target, rounds in (("mlp", 2, 3), ("resnet50", 1, 1)):
            rivals = [(npud, model), (triton, f"{model}_wide"), (triton, f"{model}_narrow")]
            for protocol in ("grpc", "http"):
                for concurrency in (1, 16):
                    turns = [
                        [rate(p, protocol, m, concurrency) for p, m in rivals]
                        for _ in range(rounds)
                    ]
                    ours, *theirs = map(statistics.median, zip(*turns, strict=True))
                    label = f"{model}, {protocol}, concurrency {concurrency}: "
                    label += f"{ours:.0f} over Triton's {max(theirs):.0f}"
                    print(
                        f"> {label:<58} {ours / max(theirs):>13.2f}x    (must: {target})",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
