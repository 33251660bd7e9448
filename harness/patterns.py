"""Which op follows which in a graph: mostly the sequences that optimisers rewrite."""

from dataclasses import dataclass
from functools import cache, cached_property

from .draw import Draw, Plan, ShapeClass
from .generate import LAP
from .op import Op, Role
from .program import DYNAMIC
from .registry import op_named

FOLLOWERS: dict[Role, tuple[Role, ...]] = {
    "clamp": ("clamp", "clamp", "activation", "arithmetic", "logic", "cast", "product", "reduction"),
    "activation": ("activation", "clamp", "arithmetic", "arithmetic", "logic", "cast", "product"),
    "product": ("arithmetic", "arithmetic", "norm", "norm", "clamp", "clamp", "activation", "layout"),
    "norm": ("clamp", "activation", "arithmetic", "product", "cast"),
    "cast": ("cast", "cast", "cast", "arithmetic", "clamp", "logic", "layout", "reduction"),
    "arithmetic": (
        "arithmetic",
        "arithmetic",
        "clamp",
        "activation",
        "norm",
        "product",
        "reduction",
        "logic",
    ),
    "layout": ("layout", "layout", "layout", "product", "arithmetic", "reduction", "cast", "clamp"),
    "reduction": ("arithmetic", "arithmetic", "layout", "reduction", "clamp", "activation"),
    "logic": ("logic", "logic", "cast", "reduction"),
}
"""The roles that are favoured after each role. The first and any that are repeated are the foremost."""

UNDONE: tuple[Role, ...] = ("cast", "layout")
"""The roles in which one op can undo another."""

_PLANNED = 10
"""The most programs of a lap whose second op is planned rather than drawn."""


@dataclass(frozen=True)
class Palette:
    """What a run's graphs are made of."""

    ops: tuple[str, ...]
    """Those that may come after the first."""
    dtypes: tuple[str, ...]
    """Those in which they may."""
    nodes: int
    """The most ops in a graph."""

    @cached_property
    def _by_role(self) -> dict[Role | None, list[Op]]:
        """With every op under None."""
        ops = [op for op in map(op_named, self.ops) if op.rejects is None]
        return {role: [op for op in ops if role in (op.role, None)] for role in (*FOLLOWERS, None)}

    def after(self, op: Op, draw: Draw) -> Op:
        """An op to try next. Any may come, so that rewrites of other patterns are met too."""
        if op.role in UNDONE and op.name in self.ops and draw.chance(0.25):
            return op
        role = draw.choice(FOLLOWERS[op.role] if op.role else tuple(FOLLOWERS)) if draw.chance(0.85) else None
        return draw.choice(self._by_role[role] or self._by_role[None] or [op])

    def partner(self, op: Op, index: int, turn: int) -> Op | None:
        """The second op of a lap's first graphs: each op of the foremost roles in turn, from `turn` on."""
        roles = FOLLOWERS[op.role] if op.role else ()
        foremost: dict[Role, None] = dict.fromkeys(
            role for role in roles if role in roles[:1] or roles.count(role) > 1
        )
        peers = [peer for role in foremost for peer in self._by_role[role]]
        lap, place = divmod(index, LAP)
        planned = min(2 * len(peers), _PLANNED)
        return peers[(turn + lap * planned + place) % len(peers)] if place < planned else None


@cache
def begins_graphs(op: Op) -> bool:
    """Not if it may have to raise, or if the shapes of all its results depend on data."""
    operands, attrs = op.draw(Draw(b"", op.dtypes[0], Plan(ShapeClass.SMALL)))
    results = op.infer(*operands, **op.defaults | attrs)
    listed = results if isinstance(results, list) else [results]
    return op.rejects is None and any(DYNAMIC not in result.shape for result in listed)
