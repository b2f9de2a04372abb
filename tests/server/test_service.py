"""Socket activation, notifications and reloading."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import stock
from waiting import eventually


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:  # short enough for sockets
        yield Path(name)


@pytest.fixture
def supervisor(folder, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(folder / "notify"))
        listener.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", str(folder / "notify"))
        yield listener


def free_address(host="127.0.0.1"):
    with socket.create_server((host, 0)) as probe:
        return f"{host}:{probe.getsockname()[1]}"


def reload(daemon, words):
    seen = daemon.log.read_text().count(words)
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: daemon.log.read_text().count(words) > seen)


def test_socket_activation(spawn, run, folder, paths, monkeypatch):
    path, http = folder / "s", free_address()
    (folder / "c.toml").write_text(f"[[rule]]\nsocket = 'unix:{path}'\nupload = true")
    activate = ["systemd-socket-activate", "-l", http, "-l", path, "--fdname=http:npud.socket"]
    passed = [f"-E{name}" for name in os.environ if name.endswith(("SAN_OPTIONS", "CACHE_HOME"))]
    daemon = spawn(*activate, *passed, shutil.which("npud"), "--config", folder / "c.toml")
    eventually(path.exists)
    monkeypatch.setenv("NPUD_ADDRESS", f"unix:{path}")
    run("npuctl", "bench", paths.models / "mlp.onnx", "--seconds", "0.01")
    status = json.loads(run("npuctl", "status", "--json").stdout)
    assert (status["listeners"], status["http_listeners"]) == ([f"unix:{path}"], [http])
    assert stock.fetch(SimpleNamespace(http=http), "/v2/health/ready")[0] == 200
    daemon.terminate()
    assert daemon.wait() == 0 and path.is_socket()


@pytest.mark.parametrize("kind", ["exposed", "abstract"])
def test_an_inherited_socket_that_anyone_can_reach_is_refused(spawn, folder, kind):
    address = free_address("0.0.0.0") if kind == "exposed" else f"@{folder}"
    words = ["systemd-socket-activate", "-l", address, shutil.which("npud")]
    daemon = spawn(*words, stderr=subprocess.PIPE, text=True)
    assert "Listening" in daemon.stderr.readline()
    with socket.socket(socket.AF_INET if kind == "exposed" else socket.AF_UNIX) as caller:
        caller.connect(
            ("127.0.0.1", int(address.split(":")[1])) if kind == "exposed" else f"\0{folder}"
        )
        assert ("needs TLS" if kind == "exposed" else "absolute path") in daemon.stderr.read()
    assert daemon.wait() == 1


def test_notifications(supervisor, running):
    with running() as daemon:
        assert supervisor.recv(99) == b"READY=1"
        daemon.process.send_signal(signal.SIGHUP)
        assert [supervisor.recv(99), supervisor.recv(99)] == [b"RELOADING=1", b"READY=1"]
    assert supervisor.recv(99) == b"STOPPING=1"


def test_a_private_daemon_says_nothing(supervisor, run):
    run("npud", "--", "npuctl", "status")
    supervisor.setblocking(False)
    with pytest.raises(BlockingIOError):
        supervisor.recv(99)


def test_the_watchdog_is_fed_while_a_job_hangs(supervisor, serve, paths, model_folder, monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "400000")
    shutil.copy(paths.models / "hangs.onnx", model_folder)
    daemon = serve()
    assert [supervisor.recv(99) for _ in range(4)] == [b"READY=1", *[b"WATCHDOG=1"] * 3]
    client = stock.Client("grpc", daemon)
    client.call(
        "async_infer",
        "hangs",
        client.inputs({"x": np.ones(1, np.float32)}),
        lambda result, error: None,
    )
    eventually(lambda: daemon.load()["unfinished"] == 1)
    assert [supervisor.recv(99) for _ in range(20)] == [b"WATCHDOG=1"] * 20
    assert client.call("is_server_ready") and daemon.load()["unfinished"] == 1


def test_a_reload_reaches_connected_clients_and_a_bad_one_changes_nothing(
    running, spawn, run, paths, tmp_path
):
    config = tmp_path / "npud.toml"
    config.write_text("[[rule]]\nweight = 2\nmemory-quota = '8M'")
    with running("--config", config) as daemon:
        model = paths.models / "first_1MB_u8.onnx"
        spawn("npuctl", "bench", model, "--rate", "10", "--seconds", "999")
        eventually(lambda: any(client["jobs"] for client in daemon.status()["clients"]))
        once = ["npuctl", "bench", model, "--seconds", "0.01"]
        run(*once)

        # What the first client holds still counts.
        config.write_text("queue-depth = 3\n[[rule]]\nweight = 5\nmemory-quota = '512K'")
        reload(daemon, "the change to queue-depth needs a restart")
        assert daemon.status()["clients"][0]["weight"] == 5
        assert (
            "memory-quota"
            in run("npuctl", "profile", paths.models / "mlp.onnx", check=False).stderr
        )

        config.write_text("[[rule]]\nweight = 7\n[[rule]]\nwieght = 1")
        reload(daemon, 'npud.toml:4: unknown key "wieght"')
        assert daemon.status()["clients"][0]["weight"] == 5

        config.write_text("")
        reload(daemon, "reloaded the credentials, the rules")
        assert daemon.status()["clients"][0]["weight"] == 1
        run(*once)


def test_a_reload_takes_a_right_from_a_network_caller(serve, keys, paths):
    daemon = serve("--config", keys / "npud.toml")
    alice = stock.Client("grpc", daemon, keys / "clients/alice")
    alice.upload("mine", paths.models / "negate.onnx")
    config = keys / "npud.toml"
    config.write_text(config.read_text().replace("upload = true", "upload = false"))
    reload(daemon, "reloaded the models")
    assert stock.refused(
        "forbidden", "may not upload", alice.upload, "more", paths.models / "mlp.onnx"
    )
    assert alice.negates("mine")


def test_check_config_reads_the_files_that_it_names(run, keys):
    check = ["npud", "--config", keys / "npud.toml", "--check-config"]
    assert "rules: 3" in run(*check).stdout
    missing = run(*check, "--models", keys / "absent", check=False)
    assert missing.returncode == 1 and "absent" in missing.stderr
    (keys / "tokens").write_text("alice short")
    bad = run(*check, check=False)
    assert bad.returncode == 1 and "tokens:1" in bad.stderr
