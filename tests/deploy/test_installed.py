"""Building against the installed libraries, and the installed programs."""

import json
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

COSINES = "1.0000 0.5403 -0.4161\n"


@pytest.fixture
def sdk(paths, run, monkeypatch):
    monkeypatch.setenv("PKG_CONFIG_PATH", str(paths.stage / "lib/pkgconfig"))
    paths.shared = paths.stage / "lib/npud/tynpu"
    paths.static = paths.shared / "static"
    paths.source = paths.root / "tests/client/tynpu/vendor_program.c"
    flags = shlex.split(run("pkg-config", "--cflags", "tynpu").stdout)
    paths.compile = ["-Wall", "-Werror", *flags, paths.source]
    return paths


@pytest.fixture
def works(run, paths):
    def works(*program):
        result = run("npud", "--", *program, paths.models / "negate.onnx")
        return (result.stdout, result.stderr) == ("-1 -2 -3 -4\n", "")

    return works


def group(*words):
    return ["-Wl,--start-group", *words, "-Wl,--end-group", "-lpthread", "-lm", "-ldl", "-lstdc++"]


@pytest.mark.parametrize(
    "compiler", ["cc -std=gnu11", "c++ -std=c++11 -xc++", "c++ -std=c++17 -xc++"]
)
def test_pkg_config(sdk, run, works, tmp_path, compiler):
    libraries = shlex.split(run("pkg-config", "--libs", "tynpu").stdout)
    run(*compiler.split(), *sdk.compile, "-o", tmp_path / "program", *libraries)
    assert works(tmp_path / "program")


def test_cmake_package(sdk, run, works, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.16)
        project(program C)
        find_package(npud REQUIRED)
        add_executable(program {sdk.source})
        target_link_libraries(program npud::tynpu)
        add_executable(cosine {sdk.root}/client/examples/cosine.c)
        target_link_libraries(cosine npud::ascendcl)
        add_executable(graph_once {sdk.root}/client/examples/graph_once.c)
        target_link_libraries(graph_once npud::xmedia_cl)"""
    )
    run("cmake", "-GNinja", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={sdk.stage}")
    run("ninja", "-C", tmp_path)
    assert works(tmp_path / "program")
    assert run("npud", "--", tmp_path / "cosine").stdout == COSINES
    assert run("npud", "--", tmp_path / "graph_once", sdk.models / "negate.onnx").stdout == "-1\n"


def test_the_vendors_static_link_lines(sdk, run, works, tmp_path):
    names = "hcp_npu hcp_sys hcp_cv hcp_ive hcp_model dcl_runtime dcl_utils dcl_ioctl dcl_memory"
    names += " drv_dp2000 mdl_parse stream_sched mpi"
    by_name = [f"-L{sdk.static}", f"-L{sdk.static}/npu", *(f"-l{name}" for name in names.split())]
    by_wildcard = [*sorted(sdk.static.glob("npu/*.a")), sdk.static / "libmpi.a"]
    for archives in (by_name, by_wildcard, ["-static", *by_name]):
        run("cc", *sdk.compile, "-o", tmp_path / "program", *group(*archives))
        assert works(tmp_path / "program")

    run(
        "cc",
        "-shared",
        "-fPIC",
        "-Wl,-z,defs",
        *sdk.compile,
        "-o",
        tmp_path / "own.so",
        *group(*by_name),
    )
    call = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).RunProgram(sys.argv[2].encode()))"
    assert works(sys.executable, "-c", call, tmp_path / "own.so")


def test_the_npu_archives_link_beside_the_vendors_own_libmpi(sdk, run, works, tmp_path):
    """Its blocks have physical addresses that mean nothing to the daemon."""
    used = set(re.findall(r"FH_SYS_\w+", sdk.source.read_text()))
    allocate = "(unsigned long long* p, void** v, char* a, char* b, unsigned size)"
    allocate += """{ static char* next = (char*)0x10000000; *p = 0x1000; next += 1 << 20;
        *v = mmap(next, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        return 0; }"""
    bodies = [f"int {name}{allocate if 'Alloc' in name else '() { return 0; }'}" for name in used]
    (tmp_path / "mpi.c").write_text("\n".join(["#include <sys/mman.h>", *bodies]))
    run("cc", "-c", tmp_path / "mpi.c", "-o", tmp_path / "mpi.o")
    run("ar", "rc", tmp_path / "libmpi.a", tmp_path / "mpi.o")
    archives = *sorted(sdk.static.glob("npu/*.a")), tmp_path / "libmpi.a"
    run("cc", *sdk.compile, "-o", tmp_path / "program", *group(*archives))
    assert works(tmp_path / "program")


@pytest.mark.parametrize("compiler", ["cc -std=c99", "c++ -std=c++11 -xc++"])
def test_the_other_vendors_apis_by_pkg_config(sdk, run, tmp_path, compiler):
    def output(package, example, *arguments):
        flags = shlex.split(run("pkg-config", "--cflags", "--libs", package).stdout)
        source = sdk.root / "client/examples" / example
        run(*compiler.split(), "-Wall", "-Werror", source, "-o", tmp_path / "program", *flags)
        return run("npud", "--", tmp_path / "program", *arguments).stdout

    assert output("ascendcl", "cosine.c") == COSINES
    assert output("xmedia_cl", "graph_once.c", sdk.models / "negate.onnx") == "-1\n"


def test_xmedias_static_link_line(sdk, run, tmp_path):
    source = sdk.root / "client/examples/graph_once.c"
    folders = f"-I{sdk.stage}/include/npud/xmedia", f"-L{sdk.stage}/lib/npud/xmedia/static"
    libraries = "-lxmedia_cl", "-lxmedia_npu", "-lxmedia_common", "-lpthread"
    run("cc", source, *folders, *libraries, "-o", tmp_path / "program")
    assert run("npud", "--", tmp_path / "program", sdk.models / "negate.onnx").stdout == "-1\n"


def test_ascendcls_folder_stands_for_the_toolkit(sdk, run, tmp_path):
    home = sdk.stage / "lib/npud/ascendcl"
    folders = f"-I{home}/include", f"-L{home}/lib64", f"-Wl,-rpath,{home}/lib64"
    libraries = "-lascendcl", "-lnnopbase", "-lopapi"
    run(
        "cc",
        sdk.root / "client/examples/cosine.c",
        *folders,
        *libraries,
        "-o",
        tmp_path / "program",
    )
    assert run("npud", "--", tmp_path / "program").stdout == COSINES


def test_the_libraries_export_the_api_and_nothing_else(sdk, run):
    def exported(flag, libraries):
        return set(run("nm", flag, "--defined-only", "-j", *libraries).stdout.split())

    def declared(prefix):
        headers = (sdk.stage / "include").rglob("*.h")
        code = re.sub(r"(?s)/\*.*?\*/", "", "".join(path.read_text() for path in headers))
        operators = re.findall(r"ACLNN_DECLARE\((?!name)(\w+)", code)
        code += "".join(f" aclnn{name}( aclnn{name}GetWorkspaceSize(" for name in operators)
        return set(re.findall(rf"\b((?:{prefix})\w+)\(", code))

    for folder, prefix in {"tynpu": "TY_|FH_", "xmedia": "xmedia_", "ascendcl": "acl"}.items():
        assert exported("-D", (sdk.stage / "lib/npud" / folder).glob("*.so")) == declared(prefix)
    assert exported("-D", [sdk.stage / "lib/libnpud.so"]) > declared("npud_")
    archives = [sdk.static / name for name in ("npu/libhcp_npu.a", "npu/libhcp_sys.a", "libmpi.a")]
    assert exported("-g", archives) == declared("TY_|FH_|npud_")
    archive = sdk.stage / "lib/npud/xmedia/static/libxmedia_cl.a"
    assert exported("-g", [archive]) == declared("xmedia_|npud_")


@pytest.mark.parametrize(
    "library", ["tynpu/libhcp_npu", "xmedia/libxmedia_cl", "ascendcl/libascendcl"]
)
def test_the_library_is_thin(sdk, run, library):
    listed = run("ldd", sdk.stage / f"lib/npud/{library}.so").stdout
    needed = set(re.findall(r"lib([\w+-]+)\.so", listed))
    assert "npud" in needed
    # Some builds of the C++ runtime still name libdl, which is part of the C library.
    assert needed <= {"npud", "protobuf-lite", "stdc++", "gcc_s", "c", "m", "dl"}


def test_the_libraries_need_no_newer_cxx_runtime_than_debian_12s(sdk, run):
    """They run on the runtime of the program that links them, whichever compiler built them."""
    newest = {"GLIBCXX": (3, 4, 30), "CXXABI": (1, 3, 13), "GCC": (12, 0, 0)}
    runtime = sdk.stage / "lib/npud/cxx"
    exports = run("nm", "-D", "--defined-only", "-j", *runtime.iterdir()).stdout
    too_new = {
        symbol
        for symbol, family, version in re.findall(r"(\w+)@@([A-Z]+)_([\d.]+)\n", exports)
        if tuple(map(int, version.split("."))) > newest.get(family, (99,))
    }
    assert "__cxa_call_terminate" in too_new

    folders = [sdk.stage / "lib/npud" / api for api in ("tynpu", "xmedia", "ascendcl")]
    shared = [*sdk.stage.glob("lib/libnpud*.so*"), *(f for d in folders for f in d.glob("*.so"))]
    archives = [sdk.static / "npu/libhcp_npu.a", folders[1] / "static/libxmedia_cl.a"]
    needs = run("nm", "-D", "-u", "-j", *shared).stdout + run("nm", "-u", "-j", *archives).stdout
    assert not too_new & {line.partition("@")[0] for line in needs.split()}
    assert str(runtime) not in run("ldd", *shared).stdout


@pytest.mark.parametrize("program", ["bin/npud", "bin/npuctl", "libexec/npud/npud-worker"])
def test_the_programs_carry_their_cxx_runtime(sdk, run, program):
    found = re.search(r"libstdc\+\+\S* => (.+) \(", run("ldd", sdk.stage / program).stdout)
    assert Path(found[1]).resolve() == (sdk.stage / "lib/npud/cxx/libstdc++.so.6").resolve()


@pytest.mark.parametrize("compiler", ["cc -std=c11 -xc", "c++ -std=c++11 -xc++"])
@pytest.mark.parametrize("api", ["tynpu", "xmedia_cl", "ascendcl"])
def test_the_headers_are_strict_c11_and_cxx11(sdk, run, compiler, api):
    flags = shlex.split(run("pkg-config", "--cflags", api).stdout)
    folder = sdk.stage / "include/npud" / api.removesuffix("_cl")
    headers = [sdk.stage / "include/npud/npud.h", *sorted(folder.rglob("*.h"))]
    source = "".join(f'#include "{header}"\n' for header in headers)
    strict = "-pedantic-errors", "-Wall", "-Werror", "-fsyntax-only"
    run(*compiler.split(), *strict, *flags, "-", input=source)


def test_the_engine_is_loaded_with_its_telemetry_off(run, tmp_path, monkeypatch):
    """A stand-in for the engine reports what the real one would find as it is loaded."""
    source = """#include <stdio.h>
        #include <stdlib.h>
        __attribute__((constructor)) static void Report(void) {
          fprintf(stderr, "disabled: %s\\n", getenv("ORT_DISABLE_TELEMETRY"));
        }"""
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "engine.so", input=source)
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    result = run("npud", "--onnxruntime", tmp_path / "engine.so", "--", "true", check=False)
    assert "disabled: 1\n" in result.stderr


def test_npud_returns_its_commands_status(run):
    assert run("npud", "--", "sh", "-c", "exit 7", check=False).returncode == 7
    assert run("npud", "--", "sh", "-c", "kill -9 $$", check=False).returncode == 137
    missing = run("npud", "--", "no-such-program", check=False)
    assert missing.returncode == 127 and "no-such-program" in missing.stderr


def test_npud_passes_sigterm_to_its_command_and_cleans_up(tmp_path, run):
    command = [
        "npud",
        "--",
        "sh",
        "-c",
        "npuctl status >/dev/null && echo $NPUD_ADDRESS && exec sleep 60",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as npud:
        socket = tmp_path / npud.stdout.readline().strip().removeprefix("unix:")
        assert socket.stat().st_mode & 0o777 == 0o600
        npud.terminate()
        assert npud.wait(30) == 128 + signal.SIGTERM
    assert not socket.parent.exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--listen", "0.0.0.0:0"], "npuctl credentials"),
        (["--http", "0.0.0.0:0", "--tokens", "/dev/null"], "needs TLS"),
        (["--listen", ":0", "--tls-cert", "a", "--tls-key", "b"], "and authentication"),
        (["--tls-cert", "a"], "go together"),
        (["--models", "/no/such/folder"], "cannot read the models folder"),
        (["--onnxruntime", "/no/such/library.so"], "cannot open ONNX Runtime"),
        (["--no-such-flag"], "--no-such-flag"),
    ],
)
def test_npud_says_why_it_cannot_start(run, flags, words):
    result = run("npud", *flags, "--", "true", check=False)
    assert result.returncode == 1 and words in result.stderr


def test_npuctl_status(run, start_daemon):
    absent = run("npuctl", "status", check=False)
    assert absent.returncode == 1 and "no daemon answers at unix:" in absent.stderr
    with start_daemon("--pool-size", "64M"):
        status = json.loads(run("npuctl", "status", "--json").stdout)
        assert status["pool"] == {"size_bytes": 64 << 20, "used_bytes": 0, "blocks": 0}
        assert [device["name"] for device in status["devices"]] == ["cpu"]
        assert status["models"] == status["clients"] == []
        assert f"preemption: {status['preemption']}" in run("npuctl", "status").stdout


def test_clients_find_a_daemon_in_the_users_runtime_folder(run, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    address = f"unix:{tmp_path}/npud/npud.sock"
    result = run("npud", "--listen", address, "--", "env", "-u", "NPUD_ADDRESS", "npuctl", "status")
    assert address in result.stdout


def test_the_demo_sees_a_cat(run, paths, tmp_path):
    models = paths.root / "build/models"
    if not (models / "resnet50.onnx").exists():
        pytest.skip("ResNet-50 could not be fetched from Hugging Face")
    normalise = "--mean", "123.675,116.28,103.53", "--std", "58.395,57.12,57.375"
    run(
        "npuctl",
        "pack",
        models / "resnet50.onnx",
        "-o",
        tmp_path / "m",
        "--image",
        "image=rgb",
        *normalise,
    )
    files = tmp_path / "m", models / "labels.txt", paths.root / "client/examples/cat.jpg"
    best = run("npud", "--", paths.examples / "classify", *files).stdout.splitlines()[1]
    assert best.endswith("Egyptian cat")


def test_the_camera_loop_drops_frames_under_load(run, paths, tmp_path):
    def counts(depth, rate):
        run(
            "npuctl",
            "pack",
            paths.models / "mobilenet_v2.onnx",
            "-o",
            tmp_path / "m",
            "--image",
            "image=rgb",
        )
        loop = paths.examples / "camera_loop", tmp_path / "m", rate, 10
        output = run("npud", "--queue-depth", depth, "--", *loop).stdout
        return [int(number) for number in re.findall(r"\d+", output)]

    assert counts(64, 4)[1] > 0
    frames, done, dropped, late = counts(2, 100_000)
    assert dropped > 0 and done + dropped + late == frames
