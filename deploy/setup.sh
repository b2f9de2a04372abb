# shellcheck shell=bash
# Installs what deploy/dev needs. Each function does nothing if its part is there already.

readonly onnxruntime_version=1.24.2
readonly deps=$PWD/build/deps
readonly venv=$deps/venv

step() { printf '\n== %s\n' "$*" >&2; }

# Whether the file $1 holds the text $2.
is_recorded() { [[ -f $1 && $(<"$1") == "$2" ]]; }

need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so I assume that you have the like of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  step "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -q
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -q -y --no-install-recommends "${missing[@]}"
}

need_build_tools() {
  need_packages ca-certificates ccache cmake curl g++ libboost1.81-dev libcli11-dev libexif-dev \
    libgmock-dev libgrpc++-dev libgtest-dev libhwy-dev libprotobuf-dev libsimdjson-dev libspdlog-dev \
    libssl-dev libstb-dev libsystemd-dev libtomlplusplus-dev libxxhash-dev ninja-build \
    nlohmann-json3-dev pkgconf prometheus-cpp-dev protobuf-compiler protobuf-compiler-grpc
}

# What the tests and benchmarks compare with.
need_baselines() {
  need_packages haproxy libb64-0d libdnnl-dev libopencv-dnn-dev libopencv-imgproc-dev openssl
}

# What the tests of installing and watching drive.
need_operators_tools() {
  need_packages chromium man-db systemd
  [[ ! -x $deps/prometheus/usr/bin/promtool ]] || return 0
  # Unpacked, since installing it would start a server.
  step "Fetching promtool"
  mkdir -p "$deps/prometheus"
  (cd "$deps/prometheus" && apt-get -q download prometheus && dpkg -x prometheus_*.deb . && rm prometheus_*.deb)
}

# Sets `conda`, if there is such a program.
find_conda() { conda=$(type -P micromamba || type -P mamba || type -P conda); }

conda_create() { "$conda" create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:2}"; }

# The stock clients that the tests drive. Those that cannot be had here make their tests skip.
need_stock_clients() {
  local conda
  if [[ ! -x $deps/grpcurl/bin/grpcurl ]] && find_conda; then
    step "Fetching grpcurl from conda-forge"
    conda_create "$deps/grpcurl" grpcurl=1.9.3
  fi
  if [[ ! -d $deps/perf_analyzer && $(uname -m) == x86_64 ]]; then
    # Later builds need a newer C library than Debian 12's.
    step "Fetching perf_analyzer"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --no-deps \
      --target "$deps/perf_analyzer" tritonclient==2.51.0 nvidia-cuda-runtime-cu12==12.9.79
  fi
}

# Puts a maker's wheel, without what it asks for, into the folder $1 under $deps.
need_wheel() {
  is_recorded "$deps/$1/wheel" "${*:2}" && return
  step "Fetching ${*:2}"
  rm -rf "${deps:?}/$1"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --no-deps --target "$deps/$1" "${@:2}"
  echo "${*:2}" >"$deps/$1/wheel"
}

# The compiler and the emulator for 32-bit Arm, and its Protobuf unpacked in $deps/armhf.
need_arm() {
  need_packages g++-arm-linux-gnueabihf qemu-user
  [[ ! -f $deps/armhf/complete ]] || return 0
  step "Fetching Protobuf for 32-bit Arm"
  mkdir -p "$deps/armhf/lists/partial"
  local apt=(apt-get -q -oAPT::Architecture=armhf -oAPT::Architectures=armhf -oDir::Cache=.
    "-oDir::State::Lists=$deps/armhf/lists" -oDir::State::Status=/dev/null)
  (cd "$deps/armhf" && "${apt[@]}" update && "${apt[@]}" download libprotobuf-dev &&
    dpkg -x libprotobuf-dev_*.deb . && rm usr/lib/*/*.so)
  touch "$deps/armhf/complete"
}

# Intel's plug-in, and its build of the engine with the same provider inside.
need_openvino() {
  [[ $(uname -m) == x86_64 ]] || return 0
  need_wheel openvino onnxruntime-ep-openvino==1.8.1
  need_wheel openvino-engine onnxruntime-openvino==1.24.1
}

need_gpu_engine() { need_wheel onnxruntime-gpu onnxruntime-gpu==1.32.0; }

# PyTorch's build for the CPU alone, which PyPI lacks.
need_torch() {
  local conda
  [[ ! -f $deps/torch/complete ]] || return 0
  find_conda || { echo "The baseline comes from conda-forge: install micromamba." >&2 && return 1; }
  step "Fetching PyTorch from conda-forge"
  conda_create "$deps/torch" pytorch-cpu=2.14.1 numpy ml_dtypes
  touch "$deps/torch/complete"
}

# The Triton server, in an environment of its own: it needs older packages than ours.
need_triton() {
  [[ ! -f $deps/triton/complete ]] || return 0
  need_packages libpython3.11 python3-venv
  step "Fetching the Triton server"
  /usr/bin/python3 -m venv "$deps/triton"
  "$deps/triton/bin/pip" install --quiet --disable-pip-version-check numpy==1.26.4 "onnxruntime==$onnxruntime_version"
  "$deps/triton/bin/pip" install --quiet --disable-pip-version-check --no-deps nvidia-pytriton==0.7.0
  touch "$deps/triton/complete"
}

need_linters() {
  need_packages clang-format clang-tidy git shellcheck
  need_python models tests lint
}

# Installs the named sets of Python packages.
need_python() {
  local -A sets=(
    [models]="huggingface_hub==2.9.0 numpy==2.4.6 onnx==1.24.0 safetensors==0.8.0"
    [tests]="grpcio==1.86.1 grpcio-tools==1.86.1 kubernetes-validate==1.37.0 pillow==13.0.0
      playwright==1.66.1 pytest==9.2.0 tritonclient[grpc,http]==2.76.0"
    [lint]="mypy==2.5.0 ruff==0.17.8 types-protobuf==7.37.0.20261227"
    [provider]="onnxruntime==$onnxruntime_version"
    [bench]="matplotlib==3.11.2"
  )
  local name packages
  for name; do
    is_recorded "$venv/$name.set" "${sets[$name]}" && continue
    need_packages ca-certificates python3-venv
    step "Installing ${sets[$name]}"
    [[ -x $venv/bin/pip ]] || /usr/bin/python3 -m venv "$venv"
    read -ra packages <<<"${sets[$name]//$'\n'/ }"
    "$venv/bin/pip" install --quiet --disable-pip-version-check "${packages[@]}"
    echo "${sets[$name]}" >"$venv/$name.set"
  done
}

# Sets ONNXRUNTIME_ROOT, unless the user has.
need_onnxruntime() {
  [[ -z ${ONNXRUNTIME_ROOT:-} ]] || return 0
  ONNXRUNTIME_ROOT=$deps/onnxruntime-$onnxruntime_version
  [[ ! -f $ONNXRUNTIME_ROOT/complete ]] || return 0
  rm -rf "$ONNXRUNTIME_ROOT"

  local conda machine
  if find_conda; then
    step "Fetching ONNX Runtime $onnxruntime_version from conda-forge"
    conda_create "$ONNXRUNTIME_ROOT" "onnxruntime-cpp=$onnxruntime_version=*cpu*"
  else
    step "Fetching the release archive of ONNX Runtime $onnxruntime_version"
    machine=$(uname -m)
    mkdir -p "$ONNXRUNTIME_ROOT"
    curl --fail --location --progress-bar \
      "https://github.com/microsoft/onnxruntime/releases/download/v$onnxruntime_version/onnxruntime-linux-${machine/x86_64/x64}-$onnxruntime_version.tgz" |
      tar -xz --strip-components=1 -C "$ONNXRUNTIME_ROOT"
  fi
  touch "$ONNXRUNTIME_ROOT/complete"
}
