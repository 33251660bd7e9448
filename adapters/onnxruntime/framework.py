"""ONNX Runtime's modules, imported on first use."""

from typing import TYPE_CHECKING, Any

from ...harness.lowering import LazyModule

TELEMETRY_OFF = {"ORT_DISABLE_TELEMETRY": "1"}
"""ONNX Runtime reports usage to its makers unless this is in the environment when it is imported."""

IMPORT = "\n".join(
    [
        "import os",
        *(f'os.environ["{name}"] = "{value}"' for name, value in TELEMETRY_OFF.items()),
        "import onnxruntime as ort",
    ]
)

if TYPE_CHECKING:
    import onnxruntime as ort
else:
    ort = LazyModule("onnxruntime", IMPORT)

webgpu_ep: Any = LazyModule("onnxruntime_ep_webgpu")

__all__ = ["IMPORT", "TELEMETRY_OFF", "ort", "webgpu_ep"]
