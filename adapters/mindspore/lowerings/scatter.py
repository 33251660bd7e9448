"""Scatters. A primitive that works in place gets a copy: a tensor, since `jit` cannot make a `Parameter`."""

from collections.abc import Callable

import numpy as np

from ....harness.lowering import Lowerings, Site
from ..framework import Tensor, cache_ops, grad_ops, ops
from .dialect import from_front

table = Lowerings()

ENDINGS = {
    "none": "Update",
    "add": "Add",
    "sub": "Sub",
    "mul": "Mul",
    "div": "Div",
    "max": "Max",
    "min": "Min",
}


def _reducing(*reductions: str, also: Callable[[Site], bool] = lambda site: True) -> Callable[[Site], bool]:
    return lambda site: site.attrs["reduction"] in reductions and also(site)


def _addresses_rows(site: Site) -> bool:
    return site.operands[1].shape[-1] == 1


def coordinate_list(x: Tensor, indices: Tensor, updates: Tensor) -> tuple[Tensor, Tensor]:
    """The `Nd` kernels document indices of rank 2 or more."""
    indices = from_front(indices, x.shape[: indices.shape[-1]])
    return (indices, updates) if indices.ndim > 1 else (indices.unsqueeze(0), updates.unsqueeze(0))


def scatter_rows(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str) -> Tensor:
    target = ops.deepcopy(x)
    rows = from_front(indices, x.shape[0]).reshape(indices.shape[:-1])
    getattr(ops, "Scatter" + ENDINGS[reduction])()(target, rows, updates)
    return target


def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str) -> Tensor:
    target = ops.deepcopy(x)
    indices, updates = coordinate_list(x, indices, updates)
    getattr(ops, "ScatterNd" + ENDINGS[reduction])()(target, indices, updates)
    return target


def tensor_scatter(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str) -> Tensor:
    indices, updates = coordinate_list(x, indices, updates)
    return getattr(ops, "TensorScatter" + ENDINGS[reduction])()(x, indices, updates)


for _reduction, _ending in ENDINGS.items():
    table.lowers("scatter_nd", f"TensorScatter{_ending}", when=_reducing(_reduction))(tensor_scatter)
    table.lowers("scatter_nd", f"ScatterNd{_ending}", when=_reducing(_reduction))(scatter_nd)
    table.lowers("scatter_nd", f"Scatter{_ending}", when=_reducing(_reduction, also=_addresses_rows))(
        scatter_rows
    )


@table.lowers("put_along_axis", "TensorScatterElements", when=_reducing("none", "add"))
def scatter_elements(x: Tensor, indices: Tensor, values: Tensor, *, axis: int, reduction: str) -> Tensor:
    return ops.TensorScatterElements(axis, reduction)(x, from_front(indices, x.shape[axis]), values)


@table.lowers("put_along_axis", "ScatterAddWithAxis", when=_reducing("add"))
def scatter_add_with_axis(x: Tensor, indices: Tensor, values: Tensor, *, axis: int, reduction: str) -> Tensor:
    return ops.ScatterAddWithAxis(axis)(ops.deepcopy(x), from_front(indices, x.shape[axis]), values)


table.lacks("put_along_axis", reason="TensorScatterElements documents only the reductions none and add")


@table.lowers("masked_scatter")
def masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    return ops.MaskedScatter()(x, mask, source)


def _stretches_x(site: Site) -> bool:
    x, mask, _ = site.operands
    return np.broadcast_shapes(x.shape, mask.shape) != x.shape


@table.lowers("masked_select_grad", when=lambda site: not _stretches_x(site))
def masked_select_grad(x: Tensor, mask: Tensor, dy: Tensor) -> Tensor:
    return grad_ops.MaskedSelectGrad()(x, mask, dy)


@table.lowers("masked_select_grad", "summed", composed=True, when=_stretches_x)
def masked_select_grad_summed(x: Tensor, mask: Tensor, dy: Tensor) -> Tensor:
    """The kernel answers in the broadcast shape, which MindSpore's own backward pass then sums."""
    dx = grad_ops.MaskedSelectGrad()(x, mask, dy)
    extents = (1,) * (dx.ndim - x.ndim) + x.shape
    axes = tuple([axis for axis in range(dx.ndim) if extents[axis] == 1])
    return ops.ReduceSum()(dx, axes).reshape(x.shape)


@table.lowers("update_cache")
def update_cache(x: Tensor, indices: Tensor, updates: Tensor, *, max_num: int) -> Tensor:
    target = ops.deepcopy(x)
    # It declares no side effect, so a graph would drop it.
    return ops.depend(target, cache_ops.UpdateCache()(target, indices, updates, max_num))


table.lacks("cache_swap_table", reason="MindSpore registers no CPU kernel for CacheSwapTable")
