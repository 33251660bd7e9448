from ....harness.lowering import Lowerings

table = Lowerings()

table.directly(
    "torch",
    equal="eq",
    not_equal="ne",
    less="lt",
    less_equal="le",
    greater="gt",
    greater_equal="ge",
    logical_and="logical_and",
    logical_or="logical_or",
    logical_xor="logical_xor",
    logical_not="logical_not",
)
