from __future__ import annotations

import itertools
from collections.abc import Sequence

from ....harness.lowering import Lowerings
from ..framework import torch

Ints = tuple[int, ...]

table = Lowerings()

table.directly("torch", identity="clone", reshape="reshape", flatten="flatten")
table.lacks("concat_offset", reason="PyTorch has no such op: its users add up the extents in Python")


@table.lowers("squeeze")
def squeeze(x: torch.Tensor, *, axis: Ints | None) -> torch.Tensor:
    return torch.squeeze(x) if axis is None else torch.squeeze(x, axis)


@table.lowers("expand_dims")
def unsqueeze(x: torch.Tensor, *, axis: int) -> torch.Tensor:
    return torch.unsqueeze(x, axis)


@table.lowers("permute_dims")
def permute(x: torch.Tensor, *, axes: Ints) -> torch.Tensor:
    # Without the copy, eager mode only rewrites strides and runs no kernel.
    return torch.permute(x, axes).contiguous()


@table.lowers("conjugate_transpose", composed=True)
def conjugate_transpose(x: torch.Tensor, *, axes: Ints) -> torch.Tensor:
    return torch.conj_physical(torch.permute(x, axes))


@table.lowers("broadcast_to")
def broadcast_to(x: torch.Tensor, *, shape: Ints) -> torch.Tensor:
    return torch.broadcast_to(x, shape).contiguous()


@table.lowers("tile")
def tile(x: torch.Tensor, *, repetitions: Ints) -> torch.Tensor:
    return torch.tile(x, repetitions)


@table.lowers("repeat")
def repeat_interleave(x: torch.Tensor, *, repeats: int, axis: int | None) -> torch.Tensor:
    return torch.repeat_interleave(x, repeats, dim=axis)


@table.lowers("concat")
def cat(*parts: torch.Tensor, axis: int) -> torch.Tensor:
    return torch.cat(parts, dim=axis)


@table.lowers("flatten_concat", composed=True)
def flatten_concat(*parts: torch.Tensor) -> torch.Tensor:
    return torch.cat([torch.flatten(part) for part in parts])


@table.lowers("stack")
def stack(*parts: torch.Tensor, axis: int) -> torch.Tensor:
    return torch.stack(parts, dim=axis)


@table.lowers("unstack")
def unbind(x: torch.Tensor, *, axis: int) -> Sequence[torch.Tensor]:
    return torch.unbind(x, dim=axis)


@table.lowers("split")
def tensor_split(x: torch.Tensor, *, indices_or_sections: int | Ints, axis: int) -> Sequence[torch.Tensor]:
    return torch.tensor_split(x, indices_or_sections, dim=axis)


@table.lowers("split", "sizes", when=lambda site: isinstance(site.attrs["indices_or_sections"], tuple))
def split(x: torch.Tensor, *, indices_or_sections: Ints, axis: int) -> Sequence[torch.Tensor]:
    edges = [0, *indices_or_sections, x.shape[axis]]
    return torch.split(x, [stop - start for start, stop in itertools.pairwise(edges)], dim=axis)


@table.lowers("split", "chunk", when=lambda site: isinstance(site.attrs["indices_or_sections"], int))
def chunk(x: torch.Tensor, *, indices_or_sections: int, axis: int) -> Sequence[torch.Tensor]:
    return torch.chunk(x, indices_or_sections, dim=axis)


_ON_THE_HOST = "PyTorch computes this on the host, without a kernel"


@table.lowers("shape", note=_ON_THE_HOST)
def shape_of(x: torch.Tensor) -> torch.Tensor:
    return torch.tensor(x.shape, dtype=torch.int64)


@table.lowers("size", note=_ON_THE_HOST)
def numel(x: torch.Tensor) -> torch.Tensor:
    return torch.tensor(torch.numel(x))


@table.lowers("broadcast_shapes", note=_ON_THE_HOST)
def broadcast_shapes(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return torch.tensor(torch.broadcast_shapes(x.shape, y.shape), dtype=torch.int64)
