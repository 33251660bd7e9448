"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

Ops = Annotated[
    list[str] | None, Option("--op", metavar="NAME", help="An op's name, alias or glob. Repeatable.")
]
Families = Annotated[
    list[str] | None, Option("--family", metavar="NAME", help="A family of ops. Repeatable.")
]
Backends = Annotated[
    list[str] | None,
    Option(
        "--backend",
        metavar="NAME",
        help="A back end: NAME, FILE.py:OBJECT, or ALIAS=NAME@PYTHON for another interpreter. Repeatable.",
    ),
]
Dtypes = Annotated[
    list[str] | None, Option("--dtype", metavar="NAME", help="A dtype under test. Repeatable.")
]
Devices = Annotated[
    list[str] | None, Option("--device", metavar="NAME", help="cpu, cuda or webgpu. Repeatable.")
]
ModelFile = Annotated[
    str | None, Option("--model", metavar="FILE.onnx", help="Take the cases from this model's nodes.")
]
ModelInputs = Annotated[
    str | None, Option("--inputs", metavar="FILE.npz", help="The model's inputs.", show_default="generated")
]
Dims = Annotated[
    list[str] | None, Option("--dim", metavar="NAME=N", help="Fix a symbolic size of the model.")
]
Seed = Annotated[int | None, Option(metavar="N", help="Which cases are drawn.", show_default="0")]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="An empty folder.", show_default="a new one in opconform-runs")
]


class TextOrJson(StrEnum):
    TEXT = "text"
    JSON = "json"


Format = Annotated[TextOrJson, Option("--format")]
