"""How a session is opened on each device. Scripts quote the `open_*` functions."""

from __future__ import annotations

import subprocess
from collections.abc import Callable
from importlib import metadata
from typing import NamedTuple

from ...harness.errors import CannotRun
from .framework import ort, webgpu_ep


def open_cpu(model: bytes, options: ort.SessionOptions) -> ort.InferenceSession:
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"], enable_fallback=0)


def open_cuda(model: bytes, options: ort.SessionOptions) -> ort.InferenceSession:
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    return ort.InferenceSession(model, options, providers=["CUDAExecutionProvider"], enable_fallback=0)


def open_webgpu(model: bytes, options: ort.SessionOptions) -> ort.InferenceSession:
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    options.add_provider_for_devices(webgpu_devices()[:1], {})
    return ort.InferenceSession(model, options, enable_fallback=0)


def webgpu_devices() -> list[ort.OrtEpDevice]:
    return [device for device in ort.get_ep_devices() if device.ep_name == webgpu_ep.get_ep_name()]


def load_cuda() -> None:
    """Finds CUDA and cuDNN where pip installed them."""
    ort.preload_dlls()


def load_webgpu() -> None:
    ort.register_execution_provider_library("webgpu", webgpu_ep.get_library_path())


def _find_cuda() -> dict[str, str]:
    if "CUDAExecutionProvider" not in ort.get_available_providers():
        raise CannotRun("this ONNX Runtime was built without CUDA; install onnxruntime-gpu")
    load_cuda()
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        cards = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return {}
    return {"card": ", ".join(dict.fromkeys(cards.splitlines()))}


def _find_webgpu() -> dict[str, str]:
    try:
        version = metadata.version("onnxruntime-ep-webgpu")
    except metadata.PackageNotFoundError:
        raise CannotRun("the WebGPU plug-in is missing; run `pip install onnxruntime-ep-webgpu`") from None
    load_webgpu()
    devices = webgpu_devices()
    if not devices:
        raise CannotRun(
            "ONNX Runtime sees no WebGPU device; on Linux it needs libvulkan1 and a Vulkan driver"
        )
    hardware = devices[0].device
    card = hardware.metadata.get("Description") or f"{hardware.vendor} {hardware.type.name}".strip()
    return {"plugin": version, "card": card}


class Provider(NamedTuple):
    name: str
    open: Callable[[bytes, ort.SessionOptions], ort.InferenceSession]
    find: Callable[[], dict[str, str]] = dict
    """Loads the provider and gives facts about its device, or raises `CannotRun`."""
    load: Callable[[], None] | None = None
    """The part of that which a script needs."""


PROVIDERS = {
    "cpu": Provider("CPUExecutionProvider", open_cpu),
    "cuda": Provider("CUDAExecutionProvider", open_cuda, _find_cuda, load_cuda),
    "webgpu": Provider("WebGpuExecutionProvider", open_webgpu, _find_webgpu, load_webgpu),
}
