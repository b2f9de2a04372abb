#!/usr/bin/env bash
# Checks npud's cuda device against the CPU, and then times it. CUDA 13 and cuDNN 9 must be where
# the dynamic linker looks, or on LD_LIBRARY_PATH.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
export LD_LIBRARY_PATH=$here/npud/system${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
exec "$here/npud/bin/bench_gpu" "$here"/engine/libonnxruntime.so.*
