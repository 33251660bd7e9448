from ....harness.lowering import Lowerings

table = Lowerings()

table.directly(
    "mindspore.ops",
    equal="equal",
    not_equal="not_equal",
    less="less",
    less_equal="less_equal",
    greater="greater",
    greater_equal="greater_equal",
    logical_and="logical_and",
    logical_or="logical_or",
    logical_xor="logical_xor",
    logical_not="logical_not",
)
