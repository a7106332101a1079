"""Draws the manual's bar chart."""

from html import escape


def bar_chart(title: str, rates: dict[str, float]) -> str:
    """An SVG image, with a bar for each contender."""
    left, width, step, top = 230, 400, 30, 44
    parts = [f'<text x="12" y="26" font-weight="bold">{escape(title)}</text>']
    for row, (name, rate) in enumerate(rates.items()):
        y, length = top + row * step, round(width * rate / max(rates.values()))
        colour = "#1f6feb" if name.startswith("hotkvd") else "#8c959f"
        parts += [f'<text x="{left - 10}" y="{y + 16}" text-anchor="end">{escape(name)}</text>',
                  f'<rect x="{left}" y="{y}" width="{length}" height="22" fill="{colour}"/>',
                  f'<text x="{left + length + 8}" y="{y + 16}">{rate / 1e6:.2f}M</text>']
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{top + len(rates) * step + 8}" '
                      'font-family="sans-serif" font-size="13" fill="#1f2328">',
                      '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
