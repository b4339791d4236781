"""Markdown tables, printed a row at a time so that a long run shows what it has."""


def header(*titles):
    print("\n| " + " | ".join(titles) + " |\n|" + "---|" * len(titles), flush=True)


def row(*cells):
    print("| " + " | ".join(map(cell, cells)) + " |", flush=True)


def cell(value):
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if 0 < abs(value) < 1e-3:
        return f"{value:.1e}".replace("e-0", "e-")
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2g}" if abs(value) < 10 else f"{value:.0f}"
