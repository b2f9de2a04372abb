# shellcheck shell=bash
# Installs what deploy/dev needs. Each function does nothing if its part is there already.

readonly onnxruntime_version=1.32.0
# npud compiles against the C API of the oldest engine that it accepts. Later ones all offer it.
readonly onnxruntime_api_version=1.24.2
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
  need_packages ca-certificates ccache curl g++ libboost1.81-dev libcli11-dev libexif-dev libfmt-dev \
    libgmock-dev libgrpc++-dev libgtest-dev libhwy-dev libprotobuf-dev libseccomp-dev libsimdjson-dev libspdlog-dev \
    libssl-dev libstb-dev libsystemd-dev libtomlplusplus-dev libxxhash-dev ninja-build \
    nlohmann-json3-dev pkgconf prometheus-cpp-dev protobuf-compiler protobuf-compiler-grpc
  need_toolchain
}

# Succeeds if the version $1 is $2 or later.
is_at_least() { printf '%s\n' "$2" "$1" | sort --version-sort --check=quiet; }

# Puts GCC 16 and CMake 4.4 from conda-forge on the PATH, unless the machine has them.
need_toolchain() {
  local toolchain=$deps/toolchain conda tool gcc_version cmake_version
  gcc_version=$("${CXX:-g++}" -dumpversion)
  cmake_version=$(cmake --version 2>/dev/null | awk 'NR == 1 { print $3 }') || true
  is_at_least "$gcc_version" 16 && is_at_least "$cmake_version" 4.4 && return
  if [[ ! -f $toolchain/complete ]]; then
    if ! find_conda; then
      echo "npud needs GCC 16 and CMake 4.4, and this machine has $gcc_version and ${cmake_version:-none}." \
        "Install them, or install micromamba so that they can be fetched from conda-forge." >&2
      return 1
    fi
    step "Fetching GCC 16 and CMake 4.4 from conda-forge"
    # They are kept apart, since the compiler looks for libraries in its own prefix first.
    conda_create "$toolchain/gcc" "gxx_impl_linux-$(uname -m | sed s/x86_//)=16.2"
    conda_create "$toolchain/cmake" cmake=4.4.4
    mkdir -p "$toolchain/bin"
    ln -sf "$toolchain"/cmake/bin/{cmake,cpack,ctest} "$toolchain/bin"
    # It must use this machine's C library and Debian's libraries, and not its own system root.
    rm -rf "$toolchain"/gcc/*-conda-linux-gnu/sysroot
    printf '*multilib:\n.:../lib:%s-linux-gnu ;\n\n' "$(uname -m)" >"$toolchain/specs"
    for tool in cc c++ gcc g++; do
      printf '#!/bin/sh\nexec "%s" --sysroot=/ -specs="%s" "$@"\n' \
        "$toolchain"/gcc/bin/*-conda-linux-gnu-"$tool" "$toolchain/specs" |
        install /dev/stdin "$toolchain/bin/$tool"
    done
    touch "$toolchain/complete"
  fi
  export PATH=$toolchain/bin:$PATH CC=gcc CXX=g++
}

# Prints the flag that has Clang use the standard library of the GCC that builds npud.
gcc_library_flag() { echo "--gcc-install-dir=$(dirname "$("${CXX:-g++}" -print-libgcc-file-name)")"; }

# What the tests and benchmarks compare with.
need_baselines() {
  need_packages haproxy libb64-0d libdnnl-dev libopencv-dnn-dev libopencv-imgproc-dev openssl \
    qemu-user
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

need_venv() {
  [[ ! -x $venv/bin/pip ]] || return 0
  need_packages ca-certificates python3-venv
  /usr/bin/python3 -m venv "$venv"
}

# Puts a maker's wheel, without what it asks for, into the folder $1 under $deps.
need_wheel() {
  is_recorded "$deps/$1/wheel" "${*:2}" && return
  need_venv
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

need_gpu_engine() { need_wheel onnxruntime-gpu "onnxruntime-gpu==$onnxruntime_version"; }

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
  need_packages clang-22 clang-format-22 clang-tidy-22 git shellcheck
  need_python models tests lint
}

# Installs the named sets of Python packages.
need_python() {
  local -A sets=(
    [models]="huggingface_hub==2.9.0 numpy==2.4.6 onnx==1.24.0 safetensors==0.8.0"
    [tests]="grpcio==1.86.1 grpcio-tools==1.86.1 kubernetes-validate==1.37.0 pillow==13.1.0
      playwright==1.66.1 pytest==9.2.0 tritonclient[grpc,http]==2.76.0"
    [lint]="mypy==2.5.0 ruff==0.17.8 types-protobuf==7.37.0.20261227"
    [provider]="onnxruntime==$onnxruntime_version"
    [bench]="matplotlib==3.11.2"
  )
  local name packages
  for name; do
    is_recorded "$venv/$name.set" "${sets[$name]}" && continue
    need_venv
    step "Installing ${sets[$name]}"
    read -ra packages <<<"${sets[$name]//$'\n'/ }"
    "$venv/bin/pip" install --quiet --disable-pip-version-check "${packages[@]}"
    echo "${sets[$name]}" >"$venv/$name.set"
  done
}

# Sets ONNXRUNTIME_ROOT, unless the user has. The engine comes from its maker's wheel, which has no
# headers.
need_onnxruntime() {
  [[ -z ${ONNXRUNTIME_ROOT:-} ]] || return 0
  ONNXRUNTIME_ROOT=$deps/onnxruntime-$onnxruntime_version
  [[ ! -f $ONNXRUNTIME_ROOT/complete ]] || return 0
  local conda machine headers=$ONNXRUNTIME_ROOT/headers wheel=$deps/onnxruntime-wheel/onnxruntime
  need_wheel onnxruntime-wheel "onnxruntime==$onnxruntime_version"
  rm -rf "$ONNXRUNTIME_ROOT"
  install -D -t "$ONNXRUNTIME_ROOT" --mode 644 "$wheel"/{LICENSE,ThirdPartyNotices.txt}
  install -D "$wheel/capi/libonnxruntime.so.$onnxruntime_version" "$ONNXRUNTIME_ROOT/lib/libonnxruntime.so.1"

  if find_conda; then
    step "Fetching ONNX Runtime's headers from conda-forge"
    conda_create "$headers" --no-deps "onnxruntime-cpp=$onnxruntime_api_version=*cpu*"
  else
    step "Fetching ONNX Runtime's headers from its release archive"
    machine=$(uname -m)
    mkdir "$headers"
    curl --fail --location --progress-bar \
      "https://github.com/microsoft/onnxruntime/releases/download/v$onnxruntime_api_version/onnxruntime-linux-${machine/x86_64/x64}-$onnxruntime_api_version.tgz" |
      tar -xz --strip-components=1 -C "$headers"
  fi
  mv "$headers/include" "$ONNXRUNTIME_ROOT"
  rm -r "$headers" "$deps/onnxruntime-wheel"
  touch "$ONNXRUNTIME_ROOT/complete"
}
