"""The benchmark's ratios as a picture."""

import math
from html import escape

COLOURS = {"seqfeed": "#0b6bcb", "seqfeed.tf": "#e07b00"}
LEFT, DECADE, ROW, TOP = 440, 130, 20, 56


def svg(bars):
    """Draw (case, reader, speed relative to TensorFlow) on a logarithmic axis."""

    def x(ratio):
        return LEFT + DECADE * (math.log10(min(max(ratio, 0.05), 150)) + 1.35)

    bottom = TOP + ROW * len(bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 950 {bottom + 12}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="22" font-size="15">Records a second, relative to TensorFlow</text>',
    ]
    for tick in (0.1, 1, 10, 100):
        shade = "#444" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{x(tick):.0f} {TOP - 6}V{bottom}" stroke="{shade}"/>')
        parts.append(f'<text x="{x(tick):.0f}" y="{TOP - 12}" text-anchor="middle">{tick}x</text>')
    for row, (case, reader, ratio) in enumerate(bars):
        y, (low, high) = TOP + ROW * row, sorted([x(1), x(ratio)])
        colour = COLOURS.get(reader, "#888")
        parts += [
            f'<text x="10" y="{y + 12}">{escape(case)}</text>',
            f'<text x="{LEFT - 10}" y="{y + 12}" text-anchor="end" fill="{colour}">{reader}</text>',
            f'<rect x="{low:.0f}" y="{y}" width="{high - low:.0f}" height="15" fill="{colour}"/>',
            f'<text x="{high + 5:.0f}" y="{y + 12}">{ratio:.{2 if ratio < 0.2 else 1}f}x</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
