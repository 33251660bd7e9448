from __future__ import annotations

from ....harness.lowering import Lowerings
from ..framework import F, torch
from .reduction import Axes

table = Lowerings()


@table.lowers("prod", when=lambda site: len(site.attrs["axis"] or ()) < 2)
def prod(x: torch.Tensor, *, axis: Axes, keepdims: bool) -> torch.Tensor:
    if axis is None:
        return torch.prod(x, dtype=x.dtype).reshape([1] * x.ndim if keepdims else [])
    return torch.prod(x, axis[0], keepdims, dtype=x.dtype)


@table.lowers("prod", "flattened", composed=True, when=lambda site: len(site.attrs["axis"] or ()) > 1)
def prod_of_several_axes(x: torch.Tensor, *, axis: tuple[int, ...], keepdims: bool) -> torch.Tensor:
    """torch.prod takes one axis."""
    last = tuple(range(-len(axis), 0))
    y = torch.prod(x.movedim(axis, last).flatten(last[0]), -1, dtype=x.dtype)
    return y[(..., *[None] * len(axis))].movedim(last, axis) if keepdims else y


@table.lowers("count_nonzero")
def count_nonzero(x: torch.Tensor, *, axis: Axes, keepdims: bool) -> torch.Tensor:
    y = torch.count_nonzero(x, dim=axis)
    kept = [1 if axis is None or a in axis or a - x.ndim in axis else n for a, n in enumerate(x.shape)]
    return y.reshape(kept) if keepdims else y


@table.lowers("cumulative_sum")
def cumulative_sum(x: torch.Tensor, *, axis: int | None, include_initial: bool) -> torch.Tensor:
    along = (axis or 0) % x.ndim
    y = torch.cumsum(x, along, dtype=x.dtype)
    return F.pad(y, (0, 0) * (x.ndim - 1 - along) + (1, 0)) if include_initial else y


@table.lowers("vector_norm")
def vector_norm(x: torch.Tensor, *, axis: Axes, keepdims: bool, ord: float) -> torch.Tensor:
    return torch.linalg.vector_norm(x, ord, dim=axis, keepdim=keepdims)


@table.lowers("var")
def var(x: torch.Tensor, *, axis: Axes, keepdims: bool, correction: float) -> torch.Tensor:
    return torch.var(x, dim=axis, correction=correction, keepdim=keepdims)


@table.lowers("logsumexp")
def logsumexp(x: torch.Tensor, *, axis: Axes, keepdims: bool) -> torch.Tensor:
    return torch.logsumexp(x, dim=tuple(range(x.ndim)) if axis is None else axis, keepdim=keepdims)
