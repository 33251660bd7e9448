from ....harness.lowering import Lowerings

table = Lowerings()

table.directly("tvm.relax.op", sum="sum", mean="mean", max="max", min="min")
