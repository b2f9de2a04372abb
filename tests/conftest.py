"""The Python tests use the installed tree, build/stage, as its users would."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from waiting import eventually

ROOT = Path(__file__).parent.parent
TREE = ROOT / os.environ.get("NPUD_TEST_TREE", "build/cmake")
STAGE = TREE / "stage" if "NPUD_TEST_TREE" in os.environ else ROOT / "build/stage"
GENERATED = TREE / "tests/python"
sys.path.insert(0, str(GENERATED))
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.pop("LD_PRELOAD", None)  # a sanitizer's runtime, which only this process needs


@pytest.fixture
def paths():
    return SimpleNamespace(
        root=ROOT,
        tree=TREE,
        sanitized="NPUD_TEST_SANITIZED" in os.environ,
        stage=STAGE,
        generated=GENERATED,
        models=TREE / "tests/models",
        deps=ROOT / "build/deps",
        examples=TREE / "examples",
    )


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    """No test finds a daemon or a cache that it did not set up."""
    monkeypatch.setenv("PATH", f"{STAGE / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("NPUD_ADDRESS", f"unix:{tmp_path}/none")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("NPUD_CREDENTIALS", raising=False)
    for name in ("no_proxy", "no_grpc_proxy"):
        monkeypatch.setenv(name, "localhost,127.0.0.1,127.0.0.2,127.0.0.3")


@pytest.fixture
def run():
    def run(*words, check=True, **options):
        words = [str(word) for word in words]
        result = subprocess.run(words, capture_output=True, text=True, timeout=300, **options)
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    return run


class Daemon:
    """Has a Unix socket, beside whatever its flags ask for."""

    def __init__(self, folder, flags):
        self.address, self.log = f"unix:{folder}/npud.sock", Path(folder) / "log"
        with self.log.open("w") as log:
            words = ["npud", "--listen", self.address, "--log-level", "debug", *map(str, flags)]
            self.process = subprocess.Popen(words, stderr=log)

    def status(self):
        assert self.process.poll() is None, self.log.read_text()
        own = {**os.environ, "NPUD_ADDRESS": self.address}
        result = subprocess.run(["npuctl", "status", "--json"], capture_output=True, env=own)
        return json.loads(result.stdout) if result.returncode == 0 else None

    def load(self):
        return self.status()["devices"][0]


@pytest.fixture
def running(monkeypatch):
    @contextmanager
    def running(*flags):
        with tempfile.TemporaryDirectory() as folder:
            daemon = Daemon(folder, flags)
            monkeypatch.setenv("NPUD_ADDRESS", daemon.address)
            try:
                status = eventually(daemon.status)
                daemon.grpc = status["listeners"][-1]
                daemon.http = next(iter(status["http_listeners"]), None)
                yield daemon
            finally:
                daemon.process.terminate()
                assert daemon.process.wait(30) in (0, -signal.SIGKILL), daemon.log.read_text()

    return running


@pytest.fixture
def spawn():
    """Starts processes that are killed when the test ends."""
    processes = []

    def spawn(*words, **options):
        processes.append(subprocess.Popen([str(word) for word in words], **options))
        return processes[-1]

    yield spawn
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def start_daemon(running):
    @contextmanager
    def start(*flags):
        with running(*flags) as daemon:
            yield daemon.address

    return start


@pytest.fixture
def model_folder(paths, tmp_path):
    folder = tmp_path / "models"
    folder.mkdir()
    for name in ("negate", "gate", "mlp"):
        shutil.copy(paths.models / f"{name}.onnx", folder)
    return folder


@pytest.fixture
def serve(running, model_folder):
    """Starts daemons that serve `model_folder` over gRPC and HTTP, until the test ends."""

    def serve(*flags, grpc="127.0.0.1:0", http="127.0.0.1:0"):
        network = ["--listen", grpc, "--http", http, "--drain-limit", "1"]
        return stack.enter_context(running(*network, "--models", model_folder, *flags))

    with ExitStack() as stack:
        yield serve


@pytest.fixture
def keys(run, tmp_path):
    """Alice has a token, and bob a certificate; carol has a token and may not upload."""
    folder = tmp_path / "keys"
    run("npuctl", "credentials", folder, "--host", "localhost", "--client", "alice")
    run("npuctl", "credentials", folder, "--client", "bob", "--mutual-tls")
    run("npuctl", "credentials", folder, "--client", "carol", "--no-upload")
    return folder
