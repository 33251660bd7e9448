"""The console, on which text from users and frameworks stays text."""

import sys

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..verdict import FAILURES, Verdict

console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 160)


def printable(text: str) -> str:
    """Without control characters, which could drive the terminal."""
    return "".join(character if character.isprintable() or character == "\n" else " " for character in text)


def say(text: str, style: str = "") -> None:
    console.print(printable(text), style=style, soft_wrap=True)


def table(*columns: str, numeric: tuple[str, ...] = ()) -> Table:
    result = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for column in columns:
        result.add_column(
            Text(printable(column)), justify="right" if column in numeric else "left", overflow="fold"
        )
    return result


def verdict_text(verdict: Verdict) -> Text:
    mild = verdict in (Verdict.SPECIAL, Verdict.IMPRECISE)
    style = (
        "yellow" if mild else "red" if verdict in FAILURES else "green" if verdict is Verdict.PASS else "dim"
    )
    return Text(verdict, style)
