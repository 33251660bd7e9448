from ...harness.lowering import Lowerings
table = Lowerings()
SCALAR_FORMS=()
