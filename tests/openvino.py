"""The two forms in which Intel offers OpenVINO, as npud's flags for its CPU target."""

from pathlib import Path

DEPS = Path(__file__).resolve().parent.parent / "build/deps"
PLUGIN = DEPS / "openvino/onnxruntime_ep_openvino/libonnxruntime_providers_openvino_plugin.so"
ENGINE = DEPS / "openvino-engine/onnxruntime/capi/libonnxruntime.so.1.24.1"
# The plug-in offers only Intel's processors. The provider that is built in takes any.
ON_INTEL = "GenuineIntel" in Path("/proc/cpuinfo").read_text()


def engine_flags(plugin):
    return [] if plugin else ["--onnxruntime", str(ENGINE)]


def device_flags(plugin, precision="f32"):
    name = f"{PLUGIN},hardware=cpu" if plugin else "OpenVINO,device_type=CPU"
    config = (
        f'{{"CPU": {{"INFERENCE_PRECISION_HINT": "{precision}", "PERFORMANCE_HINT": "LATENCY"}}}}'
    )
    return ["--device", f"provider:{name},load_config={config}"]
