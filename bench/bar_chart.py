"""Draws groups of horizontal bars as SVG."""

from dataclasses import dataclass
from html import escape

WIDTH, LEFT, LONGEST, ROW = 680, 150, 470, 20


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    is_ours: bool


def text(x: float, y: int, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}" {style}>{escape(content)}</text>'


def draw(title: str, groups: dict[str, list[Bar]]) -> str:
    scale = LONGEST / max(bar.value for bars in groups.values() for bar in bars)
    y = ROW
    parts = [text(10, y, title, 'font-size="14"')]
    for heading, bars in groups.items():
        y += ROW + 8
        parts.append(text(10, y, heading, 'font-weight="bold"'))
        for bar in bars:
            y += ROW
            length, colour = bar.value * scale, "#2a78c2" if bar.is_ours else "#a0a6ad"
            parts += [
                text(LEFT - 8, y, bar.label, 'text-anchor="end"'),
                f'<rect x="{LEFT}" y="{y - 12}" width="{length:.1f}" height="15" fill="{colour}"/>',
                text(LEFT + length + 6, y, f"{bar.value:.0f}"),
            ]
    size = f'width="{WIDTH}" height="{y + ROW}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
