"""Relax's ways to branch and to call out, each reached through an op whose answer is known."""

from ....harness.lowering import Lowerings, Site
from ..builder import dtype_of
from ..framework import Expr, R, relax, te, topi

table = Lowerings()


def _branches(site: Site) -> bool:
    condition, x, y = site.operands
    return condition.rank == 0 and x.shape == y.shape


@table.lowers("where", "if", when=_branches)
def branch(condition: Expr, x: Expr, y: Expr) -> Expr:
    """A dataflow block may not branch, but it may call a function that does."""
    builder = relax.BlockBuilder.current()
    params = [relax.Var(name, value.ty) for name, value in zip("cxy", (condition, x, y))]
    function = builder.normalize(relax.Function(params, relax.If(*params), x.ty))
    return builder.add_func(function, "branch")(condition, x, y)


def _add_kernel(x: Expr, y: Expr) -> tuple[Expr, Expr]:
    """A TIR function that writes x + y into its last argument, and the type of that argument."""
    a, b = (te.placeholder(operand.ty.shape.values, dtype_of(operand)) for operand in (x, y))
    total = topi.add(a, b)
    kernel = te.create_prim_func([a, b, total]).without_attr("global_symbol")
    return kernel, relax.TensorType(total.shape, dtype_of(x))


def _is_cheap(site: Site) -> bool:
    """How a kernel is called does not depend on its dtype, and each dtype costs compiles."""
    return site.operands[0].dtype in ("float32", "int32")


@table.lowers("add", "call_tir", when=_is_cheap)
def call_tir(x: Expr, y: Expr) -> Expr:
    kernel, result = _add_kernel(x, y)
    return R.call_tir(relax.BlockBuilder.current().add_func(kernel, "add"), (x, y), result)


@table.lowers("add", "call_dps_packed", when=_is_cheap)
def call_dps_packed(x: Expr, y: Expr) -> Expr:
    """The virtual machine finds the kernel by its exported name, as it finds a library's."""
    kernel, result = _add_kernel(x, y)
    builder = relax.BlockBuilder.current()
    name = builder.get_unique_name("exported_add")
    builder.add_func(kernel.with_attr("global_symbol", name), name)
    return R.call_dps_packed(name, (x, y), result)
