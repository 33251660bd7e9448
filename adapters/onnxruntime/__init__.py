"""ONNX Runtime."""

from dataclasses import replace

from ...harness.backend import Backend
from ..onnx import table
from .engine import SessionEngine, UnoptimisedEngine
from .framework import TELEMETRY_OFF

optimised = Backend(
    name="onnxruntime",
    summary="ONNX Runtime, with its default graph optimisation",
    lowerings=table,
    engine=SessionEngine,
    distributions=("onnxruntime|onnxruntime-gpu", "onnx"),
    extra="onnxruntime",
    modules=("onnxruntime", "onnx", f"{__name__}.preload"),
    environment=TELEMETRY_OFF,
    devices=("cpu", "cuda", "webgpu"),
    default=True,
    rarer_examples=8,
    plain="onnxruntime-noopt",
)

unoptimised = replace(
    optimised,
    name="onnxruntime-noopt",
    summary="ONNX Runtime, without graph optimisation",
    engine=UnoptimisedEngine,
    default=False,
    plain=None,
)
