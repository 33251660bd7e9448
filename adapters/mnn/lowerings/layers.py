from ....harness.lowering import Lowerings
from .operands import NO_SUCH_OP

table = Lowerings()

table.directly("MNN.expr", softmax="softmax")

table.lacks("log_softmax", reason="MNN.expr has no such op, and the logarithm of its softmax would underflow")
table.lacks(
    "batch_norm", "group_norm", "layer_norm", "rms_norm", "scaled_dot_product_attention", reason=NO_SUCH_OP
)
table.lacks("gru", "gru_grad", "lstm", "lstm_grad", reason="MNN.expr has no recurrent layers")
table.lacks("dropout", reason="MNN has dropout only as a module for training")
