# shellcheck shell=bash
# The linters, for deploy/dev.

sources() { git ls-files --cached --others --exclude-standard "$@"; }

# Parsing the standard library and Protobuf is most of clang-tidy's time, so that is done once.
precompile_headers() {
  printf '#include <%s>\n' algorithm chrono condition_variable deque expected filesystem format \
    functional list map memory ranges set span sstream thread unordered_map variant vector \
    google/protobuf/{arena,extension_set,generated_message_util,map,repeated_field}.h >build/tidy/common.h
  clang++-22 "$(gcc_library_flag)" -std=gnu++23 -O3 -DNDEBUG -fPIC -fpch-instantiate-templates \
    -xc++-header build/tidy/common.h -o build/tidy/common.pch
}

# Checks one file, unless it has passed since it was last compiled.
tidy() {
  local stamp=build/tidy/$1 object flags=()
  object=$(find build/cmake -path "*/${1%%/*}/*/${1##*/}.o" -newer "$stamp" 2>/dev/null || true)
  [[ -z $object && $stamp -nt .clang-tidy && $stamp -nt $1 ]] && return
  echo "clang-tidy $1"
  if [[ $1 == *.c ]]; then
    # The C files are also built with older standards, which have neither nullptr nor bool.
    flags=("--checks=-modernize-use-nullptr,-readability-implicit-bool-conversion")
  else
    # The files' flags differ from the precompiled header's only in ways that do not affect it.
    flags=(--extra-arg={-include-pch,"$PWD/build/tidy/common.pch",-Xclang,-fno-validate-pch})
  fi
  if ! GLIBC_TUNABLES=glibc.malloc.hugetlb=1 \
    clang-tidy-22 --quiet -p build/tidy "${flags[@]}" "$1" >"$stamp.log" 2>&1; then
    cat "$stamp.log"
    return 1
  fi
  touch "$stamp"
}

lint() {
  need_linters
  step "clang-format, ruff, mypy and shellcheck"
  sources '*.c' '*.cpp' '*.h' | xargs clang-format-22 --dry-run --Werror
  "${venv:?}/bin/ruff" check --quiet
  "$venv/bin/ruff" format --quiet --check
  MYPYPATH=${tree:?}/tests/python "$venv/bin/mypy" deploy client
  sources '*.sh' '*.bash' .ci/run deploy/dev 'deploy/package/p*' | xargs shellcheck --external-sources

  step "clang-tidy"
  sources '*.c' '*.cpp' | xargs dirname | sort -u | sed 's|^|build/tidy/|' | xargs mkdir -p
  sed "s|-fno-gnu-unique|$(gcc_library_flag)|" "$tree/compile_commands.json" >build/tidy/compile_commands.json
  precompile_headers
  export -f tidy
  # shellcheck disable=SC2016 # the inner shell expands this
  sources '*.c' '*.cpp' | xargs -P "$(nproc)" -n 1 bash -c 'tidy "$1"' _
}
