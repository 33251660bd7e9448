"""PyTorch's OpInfo samples as canonical cases, with what PyTorch computes for them.

Each mapping takes the arguments of the PyTorch function. None of them goes through our lowerings.
"""

import inspect
import itertools
import math
import warnings

import numpy as np
import torch
from cases import one_op
from proofs import Proof
from torch.testing._internal.common_methods_invocations import op_db

from opconform.harness.casefile import checked_attrs
from opconform.harness.errors import BadInput, require
from opconform.harness.oracle import Expectation
from opconform.harness.registry import op_named

DTYPES = (torch.float32, torch.int64, torch.bool, torch.complex64)
MOST_SAMPLES = 60
"""Of one OpInfo in one dtype."""

RTOL, ATOL = 1.3e-6, 1e-5
"""What `torch.testing.assert_close` allows in float32."""


def case(op, *operands, **attrs):
    given = [operand for operand in operands if operand is not None]
    require(all(isinstance(operand, np.ndarray) for operand in given), "an operand is a Python number")
    require(all(operand is not None for operand in operands[: len(given)]), "an earlier operand is left out")
    return one_op(op, *given, **checked_attrs(op_named(op), attrs))


def pair(value):
    return np.broadcast_to(value, 2).tolist()


def scalar(value):
    require(np.ndim(value) == 0, "an attribute is a tensor")
    return value.item() if isinstance(value, np.ndarray) else value


def sizes(arguments):
    """PyTorch takes sizes as one sequence or one by one."""
    return list(arguments[0] if len(arguments) == 1 and not isinstance(arguments[0], int) else arguments)


def only_if(condition, mapped):
    require(condition, "the canonical op has no such form")
    return mapped


def same_operands(op):
    return lambda *operands: case(op, *operands)


def reduction(op):
    return lambda x, dim=None, keepdim=False: only_if(dim != (), case(op, x, axis=dim, keepdims=keepdim))


def window(stride, padding, **others):
    require(not isinstance(padding, str), "the padding is a word")
    return {"stride": pair(stride) if stride else None, "padding": pair(padding) * 2} | others


def conv2d(x, w, bias=None, stride=1, padding=0, dilation=1, groups=1):
    return case("conv2d", x, w, bias, **window(stride, padding, dilation=pair(dilation), groups=groups))


def conv_transpose2d(x, w, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1):
    attrs = window(stride, padding, dilation=pair(dilation), groups=groups)
    return case("conv_transpose2d", x, w, bias, output_padding=pair(output_padding), **attrs)


def max_pool2d(x, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False):
    attrs = window(stride, padding, dilation=pair(dilation), ceil_mode=ceil_mode)
    return case("max_pool2d", x, kernel_size=pair(kernel_size), **attrs)


def avg_pool2d(x, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, divisor=None):
    attrs = window(stride, padding, ceil_mode=ceil_mode, count_include_pad=count_include_pad)
    return only_if(divisor is None, case("avg_pool2d", x, kernel_size=pair(kernel_size), **attrs))


def pad(x, widths, mode="constant", value=0):
    pairs = [widths[i : i + 2] for i in range(0, len(widths), 2)]
    pad_width = [(0, 0)] * (x.ndim - len(pairs)) + pairs[::-1]
    return case("pad", x, pad_width=pad_width, mode=mode, constant_values=x.dtype.type(value or 0).item())


def interpolate(x, size=None, scale_factor=None, mode="nearest", align_corners=None, **_):
    require(size is not None and x.ndim == 4, "resize takes the size of an image")
    return case("resize", x, size=pair(size), mode=mode, align_corners=bool(align_corners))


def batch_norm(x, mean, var, weight=None, bias=None, training=False, momentum=0.1, eps=1e-5):
    return only_if(not training, case("batch_norm", x, mean, var, weight, bias, eps=eps))


def attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, enable_gqa=False):
    mapped = case("scaled_dot_product_attention", query, key, value, attn_mask, is_causal=is_causal)
    return only_if(not dropout_p, mapped)


def on_last_axes(x, dim1, dim2):
    return x.ndim > 1 and (dim1 % x.ndim, dim2 % x.ndim) == (x.ndim - 2, x.ndim - 1)


def scatter(reduction):
    def mapped(x, dim, index, source):
        require(np.ndim(source) == index.ndim > 0, "the source is a number")
        used = source[tuple(map(slice, index.shape))]
        return case("put_along_axis", x, index, used, axis=dim, reduction=reduction)

    return mapped


def arange(start, end=None, step=1, *, dtype, device):
    start, stop = (0, start) if end is None else (start, end)
    name = str(dtype).removeprefix("torch.")
    require(
        name == "float32" or all(isinstance(n, int) for n in (start, stop, step)), "integers need whole steps"
    )
    return case("arange", start=start, stop=stop, step=step, dtype=name)


def logspace(start, end, steps, base=10.0, *, dtype, device):
    name = str(dtype).removeprefix("torch.")
    return case("logspace", start=scalar(start), stop=scalar(end), num=steps, base=base, dtype=name)


def var(x, dim=None, unbiased=None, keepdim=False, *, correction=None):
    require(not isinstance(dim, bool) and dim != (), "the second argument is `unbiased`")
    correction = int(unbiased is not False) if correction is None else correction
    return case("var", x, axis=dim, keepdims=keepdim, correction=correction)


def unique(x, sorted, return_inverse, return_counts, dim):
    return only_if(sorted and dim is None and not return_counts, case("unique", x))


def unique_consecutive(x, return_inverse, return_counts, dim):
    return only_if(return_inverse or not return_counts, case("unique_consecutive", x, axis=dim))


SAME_NAME = """abs add argwhere bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor ceil
    cos erf exp expm1 floor floor_divide fmod log log1p logaddexp logical_and logical_not logical_or
    logical_xor masked_scatter masked_select matmul maximum minimum pow real reciprocal remainder round rsqrt
    sigmoid sign sin sqrt take tanh"""

RENAMED = {
    "clone": "identity",
    "div.no_rounding_mode": "divide",
    "eq": "equal",
    "ge": "greater_equal",
    "gt": "greater",
    "le": "less_equal",
    "lt": "less",
    "mul": "multiply",
    "ne": "not_equal",
    "neg": "negative",
    "nn.functional.hardswish": "hardswish",
    "nn.functional.linear": "linear",
    "nn.functional.logsigmoid": "log_sigmoid",
    "nn.functional.mish": "mish",
    "nn.functional.relu": "relu",
    "nn.functional.silu": "silu",
    "sub": "subtract",
}

REDUCTIONS = {"amax": "max", "amin": "min"} | {
    name: name
    for name in ("all", "any", "count_nonzero", "logsumexp", "mean", "prod", "sum", "argmax", "argmin")
}

MAPPINGS = {
    **{name: same_operands(name) for name in SAME_NAME.split()},
    **{name: same_operands(op) for name, op in RENAMED.items()},
    **{name: reduction(op) for name, op in REDUCTIONS.items()},
    "arange": arange,
    "broadcast_to": lambda x, shape: case("broadcast_to", x, shape=shape),
    "cat": lambda parts, dim=0: case("concat", *parts, axis=dim),
    "cumsum": lambda x, dim: case("cumulative_sum", x, axis=dim),
    "diag": lambda x: only_if(x.ndim in (1, 2), case("diag" if x.ndim == 1 else "diag_part", x)),
    "diag_embed": lambda x, offset=0: case("diag_embed", x, offset=offset),
    "diagonal": lambda x, offset=0, dim1=0, dim2=1: only_if(
        on_last_axes(x, dim1, dim2), case("diagonal", x, offset=offset)
    ),
    "diagonal_scatter": lambda x, source, offset=0, dim1=0, dim2=1: only_if(
        on_last_axes(x, dim1, dim2), case("diagonal_scatter", x, source, offset=offset)
    ),
    "div.trunc_rounding": lambda x, y, rounding_mode: case("divide", x, y, rounding=rounding_mode),
    "flatten": lambda x, start_dim=0, end_dim=-1: case("flatten", x, start_dim=start_dim, end_dim=end_dim),
    "full_like": lambda x, value: case("full_like", x, fill_value=scalar(value)),
    "index_select": lambda x, dim, index: only_if(index.ndim, case("take", x, index, axis=dim)),
    "linalg.lstsq": lambda a, b, driver: case("lstsq", a, b),
    "linalg.vector_norm": lambda x, ord=2, dim=None, keepdim=False: case(
        "vector_norm", x, ord=ord, axis=dim, keepdims=keepdim
    ),
    "log_softmax": lambda x, dim: case("log_softmax", x, axis=dim),
    "logspace": logspace,
    "meshgrid.variadic_tensors": lambda *vectors, indexing: case("meshgrid", *vectors, indexing=indexing),
    "mH": lambda x: case("conjugate_transpose", x, axes=[*range(x.ndim - 2), x.ndim - 1, x.ndim - 2]),
    "mvlgamma.mvlgamma_p_1": lambda x, p: case("mvlgamma", x, p=p),
    "nn.functional.adaptive_avg_pool2d": lambda x, size: case("adaptive_avg_pool2d", x, output_size=size),
    "nn.functional.avg_pool2d": avg_pool2d,
    "nn.functional.batch_norm": batch_norm,
    "nn.functional.conv2d": conv2d,
    "nn.functional.conv_transpose2d": conv_transpose2d,
    "nn.functional.dropout": lambda x, p=0.5, training=True: only_if(not training, case("dropout", x, p=p)),
    "nn.functional.elu": lambda x, alpha=1.0: case("elu", x, alpha=alpha),
    "nn.functional.gelu": lambda x, approximate="none": case("gelu", x, approximate=approximate),
    "nn.functional.group_norm": lambda x, groups, weight=None, bias=None, eps=1e-5: case(
        "group_norm", x, weight, bias, num_groups=groups, eps=eps
    ),
    "nn.functional.interpolate.bilinear": interpolate,
    "nn.functional.interpolate.nearest": interpolate,
    "nn.functional.interpolate.nearest-exact": interpolate,
    "nn.functional.layer_norm": lambda x, shape, weight=None, bias=None, eps=1e-5: case(
        "layer_norm", x, weight, bias, normalized_shape=shape, eps=eps
    ),
    "nn.functional.leaky_relu": lambda x, negative_slope=0.01: case(
        "leaky_relu", x, negative_slope=negative_slope
    ),
    "nn.functional.max_pool2d": max_pool2d,
    "nn.functional.pad.constant": pad,
    "nn.functional.pad.reflect": pad,
    "nn.functional.pixel_shuffle": lambda x, upscale_factor: case(
        "depth_to_space", x, block_size=upscale_factor, mode="CRD"
    ),
    "nn.functional.rms_norm": lambda x, shape, weight=None, eps=2.0**-23: case(
        "rms_norm", x, weight, normalized_shape=shape, eps=eps
    ),
    "nn.functional.scaled_dot_product_attention": attention,
    "permute": lambda x, *axes: case("permute_dims", x, axes=sizes(axes)),
    "repeat_interleave": lambda x, repeats, dim=None: case("repeat", x, repeats=scalar(repeats), axis=dim),
    "reshape": lambda x, *shape: case("reshape", x, shape=sizes(shape)),
    "scatter": scatter("none"),
    "scatter_add": scatter("add"),
    "searchsorted": lambda x1, x2, out_int32=False, right=False, side=None: only_if(
        not out_int32, case("searchsorted", x1, x2, side=side or ("right" if right else "left"))
    ),
    "softmax": lambda x, dim: case("softmax", x, axis=dim),
    "sort": lambda x, dim=-1, descending=False, stable=False: case(
        "sort", x, axis=dim, descending=descending, stable=stable
    ),
    "squeeze": lambda x, dim=None: case("squeeze", x, axis=dim),
    "stack": lambda parts, dim=0: case("stack", *parts, axis=dim),
    "take_along_dim": lambda x, indices, dim: case("take_along_axis", x, indices, axis=dim),
    "tensor_split": lambda x, parts, dim=0: case(
        "split", x, indices_or_sections=np.asarray(parts).tolist(), axis=dim
    ),
    "tile": lambda x, repetitions: case("tile", x, repetitions=repetitions),
    "topk": lambda x, k, dim=-1, largest=True, sorted=True: case(
        "topk", x, k=k, axis=dim, largest=largest, sorted=sorted
    ),
    "tril": lambda x, diagonal=0: case("tril", x, k=diagonal),
    "triu": lambda x, diagonal=0: only_if(diagonal <= 0, case("band_part", x, lower=-diagonal, upper=-1)),
    "unbind": lambda x, dim=0: case("unstack", x, axis=dim),
    "unique": unique,
    "unique_consecutive": unique_consecutive,
    "unravel_index": lambda indices, shape: case("unravel_index", indices, shape=shape),
    "unsqueeze": lambda x, dim: case("expand_dims", x, axis=dim),
    "var": var,
    "where": lambda x, condition, y: case("where", condition, x, y),
}
"""By the OpInfo's name and variant."""


def as_numpy(value):
    if isinstance(value, torch.Tensor):
        return np.array(value.detach().resolve_conj().numpy(), order="C")
    return [as_numpy(part) for part in value] if isinstance(value, list) else value


def _mapped(mapping, sample):
    arguments = [as_numpy(value) for value in (sample.input, *sample.args)]
    keywords = {name: as_numpy(value) for name, value in sample.kwargs.items()}
    try:
        inspect.signature(mapping).bind(*arguments, **keywords)
    except TypeError as error:
        raise BadInput(str(error)) from None
    mapped = mapping(*arguments, **keywords)
    Expectation(mapped.batch)
    return mapped


def _expected(info, sample, program):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = info.op(sample.input, *sample.args, **sample.kwargs)
    if info.name == "unravel_index":
        result = torch.stack(result)
    results = [as_numpy(part) for part in (result if isinstance(result, tuple | list) else [result])]
    return [*results, *[None] * len(program.outputs)][: len(program.outputs)]


def proofs(left_out=None):
    """`left_out` collects, by name, why a sample has no canonical form."""
    infos = {info.full_name: info for info in op_db}
    for name in sorted(MAPPINGS.keys() & infos.keys()):
        info = infos[name]
        for dtype in (dtype for dtype in DTYPES if info.supports_dtype(dtype, "cpu")):
            torch.manual_seed(0)
            samples = list(info.sample_inputs("cpu", dtype))
            spaced = itertools.islice(enumerate(samples), 0, None, math.ceil(len(samples) / MOST_SAMPLES) | 1)
            for number, sample in spaced:
                try:
                    mapped = _mapped(MAPPINGS[name], sample)
                except BadInput as error:
                    if left_out is not None:
                        left_out[f"{name} {dtype} {number}"] = str(error)
                    continue
                yield Proof(
                    f"{name} {dtype} {number}", mapped, _expected(info, sample, mapped.program), RTOL, ATOL
                )
