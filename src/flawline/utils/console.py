"""Terminal output: the shared consoles, progress bars and tables."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Column, Table

# Markup is disabled so that a file or class named "[red]" is printed literally.
stdout = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
stderr = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def create_progress_bar() -> Progress:
    """Return a progress bar on stderr, which is disabled unless stderr is a terminal."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(
        *columns,
        console=stderr,
        transient=True,
        disable=not stderr.is_terminal,
        # Otherwise output that is redirected to a file would go to the terminal.
        redirect_stdout=stdout.is_terminal,
    )


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print `rows` under `header` to stdout. The first column is never wrapped."""
    table = Table(Column(header[0], no_wrap=True), *header[1:], box=None)
    for row in rows:
        table.add_row(*row)
    stdout.print(table)


def format_percent(rate: float | None) -> str:
    """Return the fraction `rate` as a percentage with one decimal, or "unknown" for None."""
    return "unknown" if rate is None else f"{rate:.1%}"
