"""Operator names that have no canonical op, each with the reason."""

EXCLUDED = {
    "Broadcast": "it is collective communication between processes, not a tensor operator",
    "LogNormalReverse": "its output is random",
    "ShapeCalc": "it carries an arbitrary shape function inside the compiler, and has no fixed meaning",
    "StridedRead": "it is a memory access on Ascend hardware, with no published formula",
    "StridedWrite": "it is a memory access on Ascend hardware, with no published formula",
    "MapCacheIdx": "it updates a private hash table whose hashing and eviction are undocumented",
    "TransData": "it converts between memory formats that exist only on Ascend hardware",
    "TransDataRNN": "it converts RNN weights to a memory format that exists only on Ascend hardware",
    "UniqueGrad": "it has neither a published formula nor a CPU kernel",
}
