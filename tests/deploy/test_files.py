"""The installed units, configuration, manual and completion, and the Kubernetes manifests."""

import re
import shutil

import grpc
import kubernetes_validate
import pytest
import stock
import yaml
from waiting import eventually


def flags_of(run, *command):
    return set(re.findall(r"^  (?:-\w,)?--([a-z-]+)", run(*command, "--help").stdout, re.M))


def test_the_units_are_valid_and_sandboxed(paths, run):
    units = paths.stage / "lib/systemd/system"
    checked = run("systemd-analyze", "verify", "--man=no", *units.iterdir())
    assert "npud" not in checked.stdout + checked.stderr
    run("systemd-analyze", "security", "--offline=true", "--threshold=25", units / "npud.service")


def test_installing_again_keeps_the_configuration(paths, run, tmp_path):
    install = ["cmake", "--install", paths.tree, "--prefix", tmp_path, "--component", "daemon"]
    run(*install)
    config = tmp_path / "etc/npud/npud.toml"
    assert f'--config "{config}"' in (tmp_path / "lib/systemd/system/npud.service").read_text()
    config.write_text("queue-depth = 5")
    run(*install)
    checked = run(tmp_path / "bin/npud", "--config", config, "--check-config")
    assert "queue-depth: 5" in checked.stdout


def test_the_example_has_every_key_and_its_values_are_good(paths, run, tmp_path):
    text = (paths.stage / "share/npud/examples/npud.toml").read_text()
    keys = flags_of(run, "npud") - {"help", "version", "config", "check-config"}
    assert len(keys) > 20 and not [key for key in keys if key not in text]
    (tmp_path / "all.toml").write_text(re.sub(r"^# (?=[a-z-]+ = |\[\[)", "", text, flags=re.M))
    checked = run("npud", "--config", tmp_path / "all.toml", "--check-config")
    assert "max-jobs: 1024" in checked.stdout and "rules: 2" in checked.stdout


def test_the_manual_has_every_flag(paths, run):
    for section, *command in [("8", "npud"), ("1", "npuctl", "bench"), ("1", "npuctl", "pack")]:
        page = paths.stage / f"share/man/man{section}/{command[0]}.{section}"
        if not page.exists() and paths.sanitized:
            pytest.skip("a sanitized build makes no manual")
        shown = run("env", "MANWIDTH=200", "man", "--warnings", "--local-file", page)
        assert not shown.stderr
        assert not [
            flag for flag in flags_of(run, *command) - {"help"} if f"--{flag}" not in shown.stdout
        ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("npuctl t", "top trace"),
        ("npuctl models re", "reload remove"),
        ("npuctl bench m.onnx --r", "--rate"),
        ("npuctl bench --priority ", "high normal"),
        ("npuctl run ", ""),
        ("npud --che", "--check-config"),
        ("npud -- program --che", ""),
    ],
)
def test_completion(paths, run, line, expected):
    script = """source "$1"; COMP_WORDS=("${@:2}"); COMP_CWORD=$(($# - 2))
        _npud_complete; echo "${COMPREPLY[@]}" """
    file = paths.stage / "share/bash-completion/completions" / line.split()[0]
    assert run("bash", "-c", script, "_", file, *line.split(" ")).stdout.strip() == expected


@pytest.mark.parametrize("name", ["daemonset", "deployment", "client-pod"])
def test_the_manifests_fit_the_schemas(paths, name):
    for each in yaml.safe_load_all((paths.root / f"deploy/kubernetes/{name}.yaml").read_text()):
        assert kubernetes_validate.validate(each, "1.33", strict=True)


@pytest.mark.parametrize("name", ["daemonset", "deployment"])
def test_the_manifests_settings_are_good(paths, run, keys, model_folder, tmp_path, name):
    config = next(yaml.safe_load_all((paths.root / f"deploy/kubernetes/{name}.yaml").read_text()))
    mounted = shutil.move(keys, tmp_path / "mounted")
    text = config["data"]["npud.toml"].replace("/keys", str(mounted))
    (tmp_path / "npud.toml").write_text(text.replace("/models", str(model_folder)))
    checked = run("npud", "--config", tmp_path / "npud.toml", "--check-config")
    assert "health: 0.0.0.0:8002" in checked.stdout


def test_a_health_listener_needs_no_credentials_and_serves_nothing_else(serve, keys):
    daemon = serve(
        "--config", keys / "npud.toml", "--health", "127.0.0.1:0", "--drain-notice", "100"
    )
    address = re.search(r"health checks on (\S+)", daemon.log.read_text())[1]
    with grpc.insecure_channel(address) as channel:
        check = channel.unary_unary("/grpc.health.v1.Health/Check")
        assert check(b"") == b"\x08\x01"  # SERVING
        with pytest.raises(grpc.RpcError, match="UNIMPLEMENTED"):
            channel.unary_unary("/npud.v1.Npu/ListDevices")(b"")
        assert stock.Client("grpc", daemon, keys / "clients/alice").negates()
        daemon.process.terminate()
        eventually(lambda: check(b"") == b"\x08\x02")
