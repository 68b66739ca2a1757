"""Result tables, printed to a terminal or formatted as Markdown."""

from collections.abc import Iterable
from typing import NamedTuple

import rich.table
from rich.console import Console


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def print_tables(tables: Iterable[Table], console: Console) -> None:
    for title, header, rows in tables:
        rich_table = rich.table.Table(*header, title=title)
        for row in rows:
            rich_table.add_row(*row)
        console.print(rich_table)


def format_markdown(tables: Iterable[Table], caption: str) -> str:
    lines = []
    for title, header, rows in tables:
        lines += [f"### {title}", "", *(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]), ""]
    return "\n".join([*lines, caption, ""])
