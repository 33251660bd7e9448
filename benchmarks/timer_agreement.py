"""Sets the medians of `opconform bench` beside each framework's own timer, or a plain loop where it has none.

    python benchmarks/timer_agreement.py [BACKEND...]

The other side calls the framework directly, in its own process on one core, by the wall clock. It exits 1
if any pair is more than 15% apart. Run it on a quiet machine: the wall clock counts other processes too.
"""

import multiprocessing
import os
import statistics
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

SHAPES = {
    "matmul": [(1, 12, 128, 64), (1, 12, 64, 128)],
    "softmax": [(1, 12, 128, 128)],
    "add": [(1, 256, 56, 56)] * 2,
}
"""Layers that `bench` times."""

Arrays = list[np.ndarray]


def plain_loop(call: Callable[[], object]) -> float:
    once = min(timeit.repeat(call, number=1, repeat=5))
    return statistics.median(timeit.repeat(call, number=1, repeat=int(0.3 / once) + 5))


def on_torch(op: str, arrays: Arrays) -> float:
    import torch
    from torch.utils.benchmark import Timer

    statement = "torch.softmax(*x, -1)" if op == "softmax" else f"torch.{op}(*x)"
    timer = Timer(statement, globals={"x": [torch.from_numpy(a) for a in arrays]}, num_threads=1)
    return timer.blocked_autorange(min_run_time=0.3).median


def on_tvm(op: str, arrays: Arrays) -> float:
    import tvm
    from tvm import relax

    function = relax.op.nn.softmax if op == "softmax" else getattr(relax.op, op)
    builder = relax.BlockBuilder()
    inputs = [relax.Var(f"x{i}", relax.TensorType(a.shape, "float32")) for i, a in enumerate(arrays)]
    with builder.function("main", inputs):
        with builder.dataflow():
            output = builder.emit_output(function(*inputs))
        builder.emit_func_output(output)
    target = tvm.target.Target.from_device("cpu")
    built = tvm.compile(builder.get(), target, relax_pipeline=relax.get_default_pipeline(target))
    timer = relax.VirtualMachine(built, tvm.cpu()).time_evaluator("main", tvm.cpu(), number=2, repeat=50)
    return timer(*map(tvm.runtime.tensor, arrays)).median


def onnx_model(op: str, arrays: Arrays) -> tuple[bytes, list[str]]:
    from onnx import TensorProto, helper

    names = [f"x{i}" for i in range(len(arrays))]
    inputs = [helper.make_tensor_value_info(n, TensorProto.FLOAT, a.shape) for n, a in zip(names, arrays)]
    node = helper.make_node({"matmul": "MatMul"}.get(op, op.title()), names, ["y"])
    graph = helper.make_graph(
        [node], op, inputs, [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)]
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return model.SerializeToString(), names


def on_onnxruntime(op: str, arrays: Arrays) -> float:
    import onnxruntime

    model, names = onnx_model(op, arrays)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    given = dict(zip(names, arrays))
    return plain_loop(lambda: session.run(None, given))


@cache
def mindspore_on_one_thread() -> Any:
    import mindspore

    from opconform.adapters.mindspore.engine import PynativeEngine

    PynativeEngine("cpu", 1)  # it limits the threads, and has each call wait for its result
    return mindspore


def on_mindspore(op: str, arrays: Arrays) -> float:
    ms = mindspore_on_one_thread()
    function, tensors = getattr(ms.ops, op), [ms.Tensor.from_numpy(a) for a in arrays]
    return plain_loop(lambda: function(*tensors))


def on_mnn(op: str, arrays: Arrays) -> float:
    from opconform.adapters.mnn.converted import convert
    from opconform.adapters.mnn.tensors import to_var

    model, names = onnx_model(op, arrays)
    module, variables = convert(model, names, ["y"], 1), [to_var(a) for a in arrays]
    return plain_loop(lambda: module.forward(variables)[0].ptr)  # its address, in case MNN computes lazily


OWN = {
    "torch": on_torch,
    "onnxruntime": on_onnxruntime,
    "tvm": on_tvm,
    "mindspore": on_mindspore,
    "mnn": on_mnn,
}


def own_times(backend: str, folder: str) -> dict[str, float]:
    from opconform.harness.runner.stopwatch import confine

    confine(1)
    os.chdir(folder)  # frameworks leave files there
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    rng = np.random.default_rng(0)
    return {
        op: OWN[backend](op, [rng.standard_normal(shape, np.float32) for shape in shapes])
        for op, shapes in SHAPES.items()
    }


def main() -> int:
    from opconform.harness.bench.measure import Subject
    from opconform.harness.bench.workloads import of_layer
    from opconform.harness.lanes import lanes_named
    from opconform.harness.registry import model_layers
    from opconform.harness.runner.client import Runner
    from opconform.harness.runner.launch import THREAD_VARIABLES

    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"), ORT_DISABLE_TELEMETRY="1")
    layers = [layer for layer in model_layers() if SHAPES.get(layer.op) == layer.shapes]
    subjects = [Subject(of_layer(layer, "float32")) for layer in layers]
    apart = []
    for lane in lanes_named(sys.argv[1:] or list(OWN)):
        with Runner(lane, timed=True) as runner:
            timings = [subject.measure([runner])[0] for subject in subjects]
        with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(1) as pool:
            own = pool.apply(own_times, (lane.name, folder))
        for timing in timings:
            apart.append(timing.median_seconds / own[timing.op] - 1)
            pair = f"bench {timing.median_seconds * 1e6:8.1f} us, own {own[timing.op] * 1e6:8.1f} us"
            print(f"{lane.name:12} {timing.op:8} {pair} {apart[-1]:+6.1%}", flush=True)
    agreeing = sum(abs(gap) <= 0.15 for gap in apart)
    print(f"{agreeing} of {len(apart)} agree within 15%, at a load of {os.getloadavg()[0]:.1f}")
    return int(agreeing < len(apart))


if __name__ == "__main__":
    sys.exit(main())
