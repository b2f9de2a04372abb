"""TLS, identities and their rights, on daemons of our own."""

import hashlib
import json
import os
import shutil
import signal
import ssl
import urllib.request

import grpc
import npu_pb2 as npu
import npu_pb2_grpc
import numpy as np
import pytest
from stock import ONES, Client, fetch, refused
from waiting import eventually


@pytest.fixture(params=["grpc", "http"])
def protocol(request):
    return request.param


@pytest.fixture
def daemon(serve, keys):
    return serve("--config", keys / "npud.toml")


@pytest.fixture
def npuctl(run, keys, daemon):
    def npuctl(name, *words, address=daemon.grpc):
        folder = str(keys / "clients" / name) if name else ""
        own = {**os.environ, "NPUD_ADDRESS": address, "NPUD_CREDENTIALS": folder}
        return run("npuctl", *words, env=own, check=False)

    return npuctl


def variant(keys, name, of, **files):
    folder = shutil.copytree(keys / "clients" / of, keys / "clients" / name)
    for file, content in files.items():
        path = folder / file.replace("_", ".")
        path.unlink() if content is None else path.write_bytes(content)
    return folder


def expire(run, keys, certificate):
    authority = ["-CA", keys / "ca.pem", "-CAkey", keys / "ca.key"]
    key = certificate.with_name("key.pem" if certificate.stem == "cert" else "server.key")
    request = run("openssl", "x509", "-in", certificate, "-x509toreq", "-key", key).stdout
    return run("openssl", "x509", "-req", *authority, "-days", "-1", input=request).stdout.encode()


@pytest.fixture
def strangers(keys, run, tmp_path):
    """Credentials that are to be refused, and what the refusal says."""
    run(
        "npuctl",
        "credentials",
        tmp_path / "other",
        "--host",
        "x",
        "--client",
        "bob",
        "--mutual-tls",
    )
    foreign = tmp_path / "other/clients/bob"
    variant(keys, "nameless", "alice", token=None)
    variant(keys, "guesser", "alice", token=b"x" * 64)
    variant(keys, "expired", "bob", cert_pem=expire(run, keys, keys / "clients/bob/cert.pem"))
    variant(
        keys,
        "foreign",
        "bob",
        cert_pem=(foreign / "cert.pem").read_bytes(),
        key_pem=(foreign / "key.pem").read_bytes(),
    )
    variant(
        keys,
        "server",
        "bob",
        cert_pem=(keys / "server.pem").read_bytes(),
        key_pem=(keys / "server.key").read_bytes(),
    )
    return {
        "nameless": "needs a bearer token or a client certificate",
        "guesser": "token is not one of",
        "expired": "certificate has expired",
        "foreign": "unable to get local issuer",
        "server": "certificate purpose",
    }


def test_there_is_no_network_listener_unless_one_is_asked_for(running):
    with running() as daemon:
        status = daemon.status()
        assert (status["listeners"], status["http_listeners"]) == ([daemon.address], [])


def test_admits_tokens_and_certificates_and_says_why_it_refuses(daemon, keys, strangers, protocol):
    for name in ("alice", "bob"):
        assert Client(protocol, daemon, keys / "clients" / name).negates()
    for name, words in strangers.items():
        assert refused("stranger", words, Client(protocol, daemon, keys / "clients" / name).negates)
    identities = {client["identity"] for client in daemon.status()["clients"]}
    assert identities == {"identity alice", "identity bob"}
    secrets = [(keys / "clients/alice/token").read_text().strip(), "x" * 64, "PRIVATE KEY"]
    assert not any(secret in daemon.log.read_text() for secret in secrets)


def test_the_libraries_say_why_they_are_refused(npuctl, strangers, paths, tmp_path):
    np.save(tmp_path / "x.npy", ONES)
    for name in ("alice", "bob"):
        result = npuctl(name, "run", paths.models / "negate.onnx", tmp_path / "x.npy")
        assert result.stdout == "y float32 1x4: -1 -1 -1 -1\n", result.stderr
    for name, words in {
        **strangers,
        "": "do both sides use TLS?",
        "absent": "must name a folder",
    }.items():
        result = npuctl(name, "status")
        assert result.returncode == 1 and words in result.stderr, result.stderr


def test_clients_verify_the_daemon(npuctl, serve, keys, strangers, tmp_path):
    variant(keys, "misled", "alice", ca_pem=(tmp_path / "other/ca.pem").read_bytes())
    assert "not trusted: unable to get local issuer" in npuctl("misled", "status").stderr
    elsewhere = serve("--config", keys / "npud.toml", grpc="127.0.0.2:0").grpc
    assert "not trusted: IP address mismatch" in npuctl("alice", "status", address=elsewhere).stderr
    assert "do both sides use TLS?" in npuctl("alice", "status", address=serve().grpc).stderr


def test_only_http_probes_need_no_credentials(daemon, keys):
    context = ssl.create_default_context(cafile=keys / "ca.pem")
    with urllib.request.urlopen(
        f"https://{daemon.http}/v2/health/ready", context=context
    ) as answer:
        assert json.load(answer) == {"ready": True}
    channel = grpc.secure_channel(
        daemon.grpc, grpc.ssl_channel_credentials((keys / "ca.pem").read_bytes())
    )
    check = channel.unary_unary("/grpc.health.v1.Health/Check")
    assert check.future(b"").code() == grpc.StatusCode.UNAUTHENTICATED


def test_tokens_guard_a_plain_loopback_listener_too(serve, keys, protocol):
    client = Client(protocol, serve("--tokens", keys / "tokens"))
    assert refused("stranger", "bearer token", client.negates)
    client.headers = {
        "authorization": f"bearer {(keys / 'clients/alice/token').read_text().strip()}"
    }
    assert client.negates()


class Bearer(grpc.UnaryUnaryClientInterceptor):
    def __init__(self, token):
        self.metadata = [("authorization", f"Bearer {token}")]

    def intercept_unary_unary(self, proceed, details, request):
        return proceed(details._replace(metadata=self.metadata), request)


def test_an_identity_reaches_nothing_of_anothers(daemon, keys, paths, npuctl):
    def stub_of(name):
        authority = grpc.ssl_channel_credentials((keys / "ca.pem").read_bytes())
        token = (keys / "clients" / name / "token").read_text().strip()
        channel = grpc.secure_channel(daemon.grpc, authority)
        return npu_pb2_grpc.NpuStub(grpc.intercept_channel(channel, Bearer(token)))

    npuctl("", "credentials", keys, "--client", "alice")  # a new token, once it is reloaded
    npuctl("", "credentials", keys, "--client", "dave")
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: npuctl("dave", "status").returncode == 0)

    path = paths.models / "copy_256.onnx"
    assert npuctl("alice", "models", "add", "secret", path).returncode == 0
    alice, dave = stub_of("alice"), stub_of("dave")
    model = alice.LoadModel(npu.LoadModelRequest(name="secret")).model
    task = alice.CreateTask(npu.CreateTaskRequest(model=model)).task
    job = alice.Forward(
        npu.ForwardRequest(task=task, inputs=[npu.Tensor(data=bytes(256))], asynchronous=True)
    ).job
    for call, request in [
        (dave.LoadModel, npu.LoadModelRequest(name="secret")),
        (dave.CreateTask, npu.CreateTaskRequest(model=model)),
        (dave.Forward, npu.ForwardRequest(task=task)),
        (dave.Query, npu.QueryRequest(job=job)),
        (dave.Release, npu.ReleaseRequest(handle=task)),
        (alice.Forward, npu.ForwardRequest(task=task, inputs=[npu.Tensor(block=1, size=256)])),
    ]:
        assert call.future(request).code() == grpc.StatusCode.NOT_FOUND
    bob = grpc.ssl_channel_credentials(
        *((keys / "clients/bob" / f).read_bytes() for f in ("ca.pem", "key.pem", "cert.pem"))
    )
    by_hash = npu.LoadModelRequest(sha256=hashlib.sha256(path.read_bytes()).hexdigest())
    load = npu_pb2_grpc.NpuStub(grpc.secure_channel(daemon.grpc, bob)).LoadModel
    assert load.future(by_hash).code() == grpc.StatusCode.NOT_FOUND
    assert alice.LoadModel(by_hash).model != 0

    assert "secret" in npuctl("alice", "models").stdout
    assert "secret" not in npuctl("bob", "models").stdout
    assert npuctl("bob", "models", "remove", "secret").returncode == 1
    seen = npuctl("bob", "status", "--json").stdout
    assert "alice" not in seen and by_hash.sha256 not in seen and "npud.sock" not in seen


def test_a_remote_session_gets_no_shared_memory(serve):
    converse = grpc.insecure_channel(serve().grpc).stream_stream(
        "/npud.v1.session.Session/Converse"
    )
    hello, allocate, find = b"\x12\x02\x08\x02", b"\x1a\x02\x08\x10", b"\x22\x02\x10\x01"
    _, *answers = converse(iter([hello, allocate, find]))
    assert [b"no shared memory" in answer for answer in answers] == [True, True]


def test_uploading_is_a_right(daemon, keys, paths, npuctl, protocol, tmp_path):
    carol, path = Client(protocol, daemon, keys / "clients/carol"), paths.models / "gather.onnx"
    assert refused("forbidden", "upload = true", carol.upload, "mine", path)
    assert refused("forbidden", "upload = true", carol.call, "load_model", "negate")
    assert "identity carol may not upload" in npuctl("carol", "profile", path).stderr
    assert npuctl("carol", "profile", paths.models / "mlp.onnx").returncode == 0  # it is served
    assert carol.negates()


def test_rules_give_an_identity_its_weight_quota_and_priority(serve, keys, protocol):
    with (keys / "npud.toml").open("a") as config:
        config.write(
            '[[rule]]\nidentity = "bob"\nweight = 3\nhigh-priority = false\nmemory-quota = "4K"\n'
        )
    daemon = serve("--config", keys / "npud.toml")
    large = {"x": np.ones((1000, 4), np.float32)}
    Client(protocol, daemon, keys / "clients/alice").infer("negate", large)
    assert refused(
        "exhausted",
        "quota of identity bob",
        Client(protocol, daemon, keys / "clients/bob").infer,
        "negate",
        large,
    )
    rights = {c["identity"]: (c["weight"], c["high_priority"]) for c in daemon.status()["clients"]}
    assert rights == {"identity alice": (1, True), "identity bob": (3, False)}


def test_a_web_page_cannot_drive_a_loopback_listener(serve):
    daemon = serve()
    port = daemon.http.split(":")[1]
    for headers in (
        {"Origin": "https://example.com"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Host": f"example.com:{port}"},
        {"Host": "127.0.0.1.example.com"},
    ):
        assert fetch(daemon, "/v2/repository/index", b"", **headers)[0] == 403, headers
    for headers in ({"Host": f"localhost:{port}"}, {"Host": "[::1]"}, {"Sec_Fetch_Site": "none"}):
        assert fetch(daemon, "/v2", **headers)[0] == 200, headers
    client = Client("grpc", daemon)
    client.headers = {"origin": "https://example.com"}
    assert refused("forbidden", "web pages", client.negates)


def test_credentials_saved_on_windows_read_the_same(serve, keys, run):
    for path in (
        keys / "tokens",
        keys / "server.pem",
        keys / "server.key",
        keys / "ca.pem",
        *keys.glob("clients/*/*"),
    ):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    address = serve("--config", keys / "npud.toml").grpc
    for name in ("alice", "bob"):
        own = {
            **os.environ,
            "NPUD_ADDRESS": address,
            "NPUD_CREDENTIALS": str(keys / "clients" / name),
        }
        assert "npud" in run("npuctl", "status", env=own).stdout


def test_bad_credentials_stop_the_daemon_and_stay_out_of_its_message(keys, run):
    secret = "s3cr3t" * 4
    for file, content, words in [
        ("tokens", f"# fine\n{secret}\n".encode(), "tokens:2: write a name"),
        ("tokens", b"alice s3cr3t\n", "at least 16"),
        ("tokens", f"a {secret}\nb {secret}\n".encode(), "tokens:2: another name"),
        ("tokens", f"a {secret}\n".encode("utf-16"), "save it as UTF-8"),
        ("server.key", (keys / "ca.key").read_bytes(), "is not the key of"),
        ("server.pem", expire(run, keys, keys / "server.pem"), "has expired"),
        ("ca.pem", b"", "holds no certificate"),
    ]:
        before = (keys / file).read_bytes()
        (keys / file).write_bytes(content)
        result = run("npud", "--config", keys / "npud.toml", "--", "true", check=False)
        assert result.returncode == 1 and words in result.stderr and "s3cr3t" not in result.stderr
        (keys / file).write_bytes(before)
    assert all(path.stat().st_mode & 0o077 == 0 for path in keys.rglob("*"))


def test_a_reload_withdraws_a_token_and_a_bad_one_keeps_the_old(daemon, keys, npuctl):
    (keys / "tokens").write_text("broken\n")
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: "stay as they were" in daemon.log.read_text())
    assert npuctl("alice", "status").returncode == 0
    (keys / "tokens").write_text("")
    daemon.process.send_signal(signal.SIGHUP)
    assert eventually(lambda: "token is not one of" in npuctl("alice", "status").stderr)
