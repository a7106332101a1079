"""Prints a Markdown table, a row at a time."""


def row(title: str, *cells: str) -> None:
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def head(*titles: str) -> None:
    """All columns but the first hold numbers."""
    row(*titles)
    print("|---|" + "--:|" * (len(titles) - 1))
