"""Two daemons behind HAProxy, with the configuration that we ship."""

import os
import shutil
import socket
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from stock import Client
from tritonclient.utils import InferenceServerException
from waiting import eventually


def free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


@pytest.fixture
def cluster(serve, keys, paths, tmp_path, monkeypatch):
    program = shutil.which("haproxy", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        pytest.skip("haproxy is not installed")
    port, http_port, front, front_http = free_ports(4)
    flags = ["--config", keys / "npud.toml", "--drain-notice", "3"]
    daemons = [
        serve(*flags, grpc=f"{host}:{port}", http=f"{host}:{http_port}")
        for host in ("127.0.0.2", "127.0.0.3")
    ]
    cluster = SimpleNamespace(
        grpc=f"127.0.0.1:{front}",
        http=f"127.0.0.1:{front_http}",
        daemons=daemons,
        log=tmp_path / "haproxy.log",
    )
    settings = {
        "FRONT": cluster.grpc,
        "FRONT_HTTP": cluster.http,
        "A": "127.0.0.2",
        "B": "127.0.0.3",
        "PORT": port,
        "HTTP_PORT": http_port,
        "CA": keys / "ca.pem",
    }
    own = {f"NPUD_{name}": str(value) for name, value in settings.items()}
    monkeypatch.setenv("NPUD_ADDRESS", cluster.grpc)
    monkeypatch.setenv("NPUD_CREDENTIALS", str(keys / "clients/alice"))
    with cluster.log.open("w") as log:
        proxy = subprocess.Popen(
            [program, "-db", "-f", paths.root / "deploy/haproxy.cfg"], env=own, stderr=log
        )
    try:
        eventually(
            lambda: subprocess.run(["npuctl", "status"], capture_output=True).returncode == 0
        )
        yield cluster
    finally:
        proxy.kill()
        proxy.wait()
        for daemon in daemons:
            daemon.process.kill()


@pytest.fixture
def programs(cluster, paths):
    """Two unchanged TY_NPU programs, which check a result for each line that they are sent."""
    command = [paths.tree / "bin/patient_program", paths.models / "negate.onnx"]

    def step(program):
        program.stdin.write("\n")
        program.stdin.flush()
        return program.stdout.readline() == "right\n"

    with ExitStack() as stack:
        started = []
        for _ in range(2):
            program = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            started.append(stack.enter_context(program))
            assert step(program)
        yield lambda: all(step(program) for program in started)


def jobs(daemon, name="patient_program"):
    return [client["jobs"] for client in daemon.status()["clients"] if client["name"] == name]


def test_clients_spread_out_and_each_stays_on_its_daemon(cluster, programs, keys):
    assert all(programs() for _ in range(9))
    assert [jobs(daemon) for daemon in cluster.daemons] == [[10], [10]]
    clients = [
        Client(protocol, cluster, keys / "clients/alice")
        for protocol in ("grpc", "grpc", "http", "http")
    ]
    assert all(client.negates() for client in clients * 3)
    assert [jobs(daemon, "gRPC and HTTP calls") for daemon in cluster.daemons] == [[6], [6]]


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_a_draining_or_dead_daemon_is_taken_out_and_its_clients_move(
    cluster, programs, keys, ending
):
    going, staying = cluster.daemons
    clients = [
        Client(protocol, cluster, keys / "clients/alice")
        for protocol in ("grpc", "grpc", "http", "http")
    ]
    assert all(client.negates() for client in clients)

    getattr(going.process, ending)()
    eventually(lambda: programs() and "npud/a is DOWN" in cluster.log.read_text())
    assert ("code: 503" in cluster.log.read_text()) == (ending == "terminate")
    while going.process.poll() is None:
        assert programs()
    assert programs() and len(jobs(staying)) == 2
    assert going.process.returncode == (0 if ending == "terminate" else -9)

    def answers(client):
        try:
            return client.negates()
        except (InferenceServerException, OSError):
            return False

    assert all(answers(client) or answers(client) for client in clients)
