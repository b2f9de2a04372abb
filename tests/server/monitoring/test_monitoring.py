"""npuctl top, bench and trace, the metrics and the status page."""

import json
import os
import pty
import re
import socket
import termios
import urllib.request

import numpy as np
import pytest
import stock
from playwright.sync_api import expect, sync_playwright
from waiting import eventually

NAME = '<img src=x onerror=alert(1)>"\\{}\x1b[2J\nx'
SHOWN = NAME.replace("\x1b", " ").replace("\n", " ")


def get(daemon, path):
    with urllib.request.urlopen(f"http://{daemon.http}{path}") as response:
        return response.read().decode()


def metric(daemon, series):
    return float(re.search(f"^{re.escape(series)} (.*)", get(daemon, "/metrics"), re.M)[1])


@pytest.fixture
def busy(serve, spawn, paths):
    """A daemon whose cores are held by normal jobs that never end, beside an urgent client."""

    def busy(*flags):
        daemon = serve("--device", "cpu,cores=1", *flags)
        words = ["npuctl", "bench", "--seconds", "999", "--rate", "50", paths.models / "mlp.onnx"]
        spawn("env", f"NPUD_CLIENT_NAME={NAME}", "NPUD_PRIORITY=high", *words)
        for name in ("hog", "patient"):
            spawn("env", f"NPUD_CLIENT_NAME={name}", "npuctl", "bench", paths.models / "gate.onnx")
            eventually(lambda n=name: daemon.load()["unfinished"] == 1 + (n == "patient"))
        eventually(lambda: sum(client["jobs"] for client in daemon.status()["clients"]) > 3)
        return daemon

    return busy


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path="/usr/bin/chromium")
        expect.set_options(timeout=60_000)
        yield browser.new_page(ignore_https_errors=True)
        browser.close()


def test_top_says_who_runs_and_who_waits(busy, run):
    busy()
    view = json.loads(run("npuctl", "top", "-n", "1", "--json").stdout)
    clients = {client["name"]: client for client in view["clients"]}
    assert view["clients"][0]["name"] == "hog" and clients["hog"]["share"] > 0.5
    assert (clients["patient"]["share"], clients["patient"]["waiting"]) == (0, 1)
    assert clients[SHOWN]["urgent_part"] == 1 and clients["hog"]["running_seconds"] is None
    text = run("npuctl", "top", "-n", "2", "-d", "0.1").stdout
    assert text.count(SHOWN) == 2 and "\x1b" not in text


def test_top_outlasts_the_daemon_and_gives_back_the_terminal(running, spawn):
    ours, theirs = pty.openpty()
    before = termios.tcgetattr(theirs)

    def read_until(words):
        seen = b""
        while words not in seen:
            seen += os.read(ours, 4096)

    with running():
        top = spawn("npuctl", "top", "-d", "0.05", stdin=theirs, stdout=theirs)
        read_until(b"PREEMPTED")
    read_until(b"Still trying")
    os.write(ours, b"q")
    read_until(b"\x1b[?1049l")
    assert top.wait() == 0 and termios.tcgetattr(theirs) == before


@pytest.mark.parametrize("remote", [False, True])
def test_bench_parts_queueing_from_running(serve, run, paths, monkeypatch, remote):
    daemon = serve("--device", "cpu,cores=1")
    if remote:
        monkeypatch.setenv("NPUD_ADDRESS", daemon.grpc)
    words = ["npuctl", "bench", paths.models / "mobilenet_v2.onnx", "--seconds", "0.5", "--json"]
    alone, crowded = (json.loads(run(*words, "--jobs", jobs).stdout) for jobs in (1, 8))
    assert crowded["queued_seconds"]["max"] > crowded["running_seconds"]["p50"] > 0
    assert alone["total_seconds"]["max"] > alone["running_seconds"]["max"]
    done = metric(daemon, 'npud_jobs_total{device="0",priority="normal",outcome="done"}')
    assert done > alone["jobs"] + crowded["jobs"] > 0


def test_bench_takes_inputs_of_free_shapes(running, run, paths, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((1, 7), np.float32))
    words = ["npuctl", "bench", "--seconds", "0.05", paths.models / "free_width.onnx"]
    with running():
        assert "give a file" in run(*words, check=False).stderr
        assert "queued" in run(*words, tmp_path / "x.npy").stdout


def test_exit_codes(run, paths):
    for words in (["top"], ["trace"], ["models"], ["bench", paths.models / "mlp.onnx"]):
        assert run("npuctl", *words, check=False).returncode == 1
        assert run("npuctl", *words, "--nonsense", check=False).returncode == 2


def test_metrics_count_jobs_and_pass_promtool(busy, run, paths):
    daemon = busy()
    client = stock.Client("http", daemon)
    assert client.negates(priority=1)
    assert stock.refused("late", "deadline", client.negates, timeout=1000)
    assert metric(daemon, 'npud_jobs_total{device="0",priority="normal",outcome="expired"}') == 1
    assert (
        metric(daemon, 'npud_job_latency_seconds_bucket{device="0",priority="high",le="+Inf"}') > 3
    )
    assert metric(daemon, 'npud_jobs_waiting{device="0"}') >= 1
    text = get(daemon, "/metrics")
    assert f"client={json.dumps(SHOWN)}" in text
    run(paths.deps / "prometheus/usr/bin/promtool", "check", "metrics", input=text)


def test_names_cannot_grow_the_metrics(serve, run):
    daemon = serve()
    for i in range(80):
        run("env", f"NPUD_CLIENT_NAME=name{i}", "npuctl", "models")
    text = get(daemon, "/metrics")
    assert text.count("npud_client_jobs_total{") == 64 and "name79" in text


def test_the_trace_shows_preemption(busy, run, tmp_path):
    busy()

    def slices():
        run("npuctl", "trace", "-o", tmp_path / "t.json")
        events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
        return {event["name"]: event for event in events if event["ph"] == "X"}

    eventually(lambda: f"preempted by {SHOWN}" in slices())
    found = slices()
    hog, mark = found["hog"], found[f"preempted by {SHOWN}"]
    assert mark["tid"] == hog["tid"] != found[SHOWN]["tid"]
    assert hog["ts"] <= mark["ts"] <= hog["ts"] + hog["dur"]


def test_a_flood_of_jobs_leaves_a_short_trace_that_counts_them_all(serve, run, paths):
    daemon = serve()
    run("npuctl", "bench", paths.models / "mlp.onnx", "--seconds", "0.3")
    events = json.loads(get(daemon, "/trace.json"))["traceEvents"]
    traced = sum(event["args"]["finished_jobs"] for event in events if event["ph"] == "X")
    assert traced == metric(daemon, 'npud_jobs_total{device="0",priority="normal",outcome="done"}')


def test_only_a_monitor_sees_other_identities(busy, keys, run, tmp_path, monkeypatch):
    with (keys / "npud.toml").open("a") as config:
        config.write("[[rule]]\nidentity = 'carol'\nmonitor = true\n")
    daemon = busy("--config", keys / "npud.toml")
    url = f"https://{daemon.http}"
    curl = ["curl", "-sS", "--cacert", keys / "ca.pem"]
    monkeypatch.setenv("NPUD_ADDRESS", daemon.grpc)
    for name, sees in (("alice", False), ("carol", True)):
        monkeypatch.setenv("NPUD_CREDENTIALS", str(keys / "clients" / name))
        header = f"Authorization: Bearer {(keys / 'clients' / name / 'token').read_text().strip()}"
        for path in ("/metrics", "/status.json", "/trace.json"):
            assert "needs a bearer token" in run(*curl, url + path).stdout
            assert ("hog" in run(*curl, "-f", "-H", header, url + path).stdout) == sees
        text = run("npuctl", "top", "-n", "1", "-d", "0.2").stdout
        assert ("hog" in text, "(other users)" in text) == (sees, not sees)
        run("npuctl", "trace", "-o", tmp_path / "t.json")
        assert ("hog" in (tmp_path / "t.json").read_text()) == sees


def test_another_user_of_this_machine_sees_no_names(busy, run):
    if os.geteuid() != 0:
        pytest.skip("it takes root to be another user")
    daemon = busy()
    fetch = ["curl", "-fsS", f"http://{daemon.http}/status.json"]
    assert "hog" in run(*fetch).stdout and "hog" not in run(*fetch, user=54321).stdout

    # The kernel reports a socket that is closing as root's.
    os.seteuid(54321)
    caller = socket.socket()
    os.seteuid(0)
    with caller:
        caller.connect(("127.0.0.1", int(daemon.http.split(":")[1])))
        caller.sendall(b"GET /status.json HTTP/1.0\r\n\r\n")
        caller.shutdown(socket.SHUT_WR)
        answer = caller.makefile("rb").read()
    assert b"lanes" in answer and b"hog" not in answer


def test_other_pages_may_not_watch_and_ours_may_do_no_more(serve):
    daemon = serve()
    assert stock.fetch(daemon, "/status.json", Sec_Fetch_Site="same-origin")[0] == 200
    assert stock.fetch(daemon, "/status.json", Sec_Fetch_Site="same-site")[0] == 403
    assert stock.fetch(daemon, "/status.json", Host="rebound.example")[0] == 403
    assert stock.fetch(daemon, "/v2/repository/index", {}, Sec_Fetch_Site="same-origin")[0] == 403


def test_the_page(busy, page):
    daemon = busy()
    problems, requests = [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(f"http://{daemon.http}/")
    expect(page.locator("#clients tr").nth(1)).to_contain_text("hog")
    expect(page.locator("#clients")).to_contain_text(SHOWN)
    expect(page.locator("#share li").first).to_contain_text(SHOWN)
    expect(page.locator("#latency ul")).to_contain_text(re.compile(r"high p99 \d"))
    for chart in ("#load", "#latency", "#share"):
        expect(page.locator(f"{chart} path[d*=L]").first).to_be_attached()
    with page.expect_download() as download:
        page.click("#trace")
    assert json.loads(download.value.path().read_text())["traceEvents"]
    assert page.locator("img").count() == 0 and not problems
    assert all(url.startswith(f"http://{daemon.http}/") for url in requests)
    daemon.process.kill()
    expect(page.locator("#state")).to_have_text("no answer")


def test_the_page_asks_for_a_token(serve, keys, page):
    daemon = serve("--config", keys / "npud.toml")
    page.goto(f"https://{daemon.http}/")
    page.fill("#token", (keys / "clients/alice/token").read_text().strip())
    expect(page.locator("#limited")).to_be_visible()
    expect(page.locator("#login")).to_be_hidden()
