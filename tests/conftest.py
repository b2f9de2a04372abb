"""The Python tests use the installed tree, build/stage, as its users would."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parent.parent
STAGE = ROOT / "build/stage"
GENERATED = ROOT / "build/cmake/tests/python"
sys.path.insert(0, str(GENERATED))


@pytest.fixture
def paths():
    return SimpleNamespace(
        root=ROOT,
        stage=STAGE,
        generated=GENERATED,
        models=ROOT / "build/cmake/tests/models",
        examples=ROOT / "build/cmake/examples",
    )


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    """No test finds a daemon or a cache that it did not set up."""
    monkeypatch.setenv("PATH", f"{STAGE / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("NPUD_ADDRESS", f"unix:{tmp_path}/none")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.fixture
def run():
    def run(*words, check=True, **options):
        words = [str(word) for word in words]
        result = subprocess.run(words, capture_output=True, text=True, timeout=300, **options)
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    return run


@pytest.fixture
def start_daemon(monkeypatch, run):
    @contextmanager
    def start(*flags):
        with tempfile.TemporaryDirectory() as folder:
            address = f"unix:{folder}/npud.sock"
            monkeypatch.setenv("NPUD_ADDRESS", address)
            daemon = subprocess.Popen(["npud", "--listen", address, *flags])
            try:
                while run("npuctl", "status", check=False).returncode != 0:
                    assert daemon.poll() is None
                    time.sleep(0.01)
                yield address
            finally:
                daemon.terminate()
                assert daemon.wait(30) == 0

    return start
