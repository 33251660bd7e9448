from ....harness.lowering import Lowerings, Site
from ..builder import dtype_of, emit, scalar
from ..framework import Expr, R
from .elementwise import clip

table = Lowerings()


@table.lowers("quantize_linear")
def quantize_linear(x: Expr, scale: Expr, zero_point: Expr, *, axis: int) -> Expr:
    """Relax checks the axis even where one scale serves the whole tensor."""
    return R.quantize(x, scale, zero_point, axis if scale.ty.ndim else -1, dtype_of(zero_point))


@table.lowers("dequantize_linear")
def dequantize_linear(x: Expr, scale: Expr, zero_point: Expr, *, axis: int) -> Expr:
    return R.dequantize(x, scale, zero_point, axis if scale.ty.ndim else -1, "float32")


@table.lowers("lut", composed=True)
def lut(entries: Expr, indices: Expr) -> Expr:
    return R.take(R.flatten(entries), indices, 0, mode="clip")


@table.lowers("pclip", composed=True)
def pclip(x: Expr, *, precision: int) -> Expr:
    limit = 2 ** (precision - 1) - 1
    return clip(x, min=-limit, max=limit)


@table.lowers("rs_pclip", composed=True)
def rs_pclip(x: Expr, *, shift: int, precision: int, rounding: str) -> Expr:
    if rounding == "floor":
        return pclip(emit(R.right_shift(x, scalar(shift, x))), precision=precision)
    halves = R.right_shift(x, scalar(shift - 1, x))
    return pclip(emit(R.right_shift(R.add(halves, scalar(1, x)), scalar(1, x))), precision=precision)


def _is_float_form(site: Site) -> bool:
    return site.attrs["rounding"] in ("none", "trunc")


@table.lowers("requant", composed=True, when=_is_float_form)
def requant(x: Expr, *, rescale: float, precision: int | None, rounding: str, input_precision: int) -> Expr:
    scaled = R.multiply(x, scalar(rescale, x))
    scaled = emit(R.trunc(scaled) if rounding == "trunc" else scaled)
    return scaled if precision is None else pclip(scaled, precision=precision)


table.lacks("requant", reason="TVM's fixed_point_multiply has a 31-bit multiplier, and so rounds differently")
