#!/usr/bin/env python3
"""Draw the GPU tables of docs/performance.md as docs/performance.svg, and print their summary.

python3 benches/chart.py
"""

import math
import statistics
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
SECTIONS = ["CUDA", "Everyday tasks", "Fusion across reductions", "Signals"]
WIDTH, HEIGHT, LEFT, TOP, BOTTOM = 720, 230, 40, 34, 220
TICKS = [0.5, 1, 2, 4, 8, 16, 32]
# Times within this factor of each other are a tie.
TIE = 1.1
COLOURS = {"ahead": "#0072b2", "tied": "#999999", "behind": "#d55e00"}


def speed_ups(section: str) -> list[float]:
    """The fastest peer's time over strida's, for each row of a section's first table."""
    text = (DOCS / "performance.md").read_text(encoding="utf-8").split(f"\n## {section}\n")[1]
    table = next(part for part in text.split("\n\n") if part.startswith("|"))
    header, _, *rows = ([cell.strip() for cell in line.split("|")] for line in table.splitlines())
    column = header.index("ratio")
    return [1 / float(row[column]) for row in rows]


def outcome(speed_up: float) -> str:
    return "ahead" if speed_up > TIE else "behind" if speed_up < 1 / TIE else "tied"


def height(speed_up: float) -> float:
    share = math.log(min(speed_up, TICKS[-1]) / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return round(BOTTOM - (BOTTOM - TOP) * share, 1)


def main() -> None:
    calls = sorted((row for section in SECTIONS for row in speed_ups(section)), reverse=True)
    counts = {name: [*map(outcome, calls)].count(name) for name in COLOURS}
    legend = ", ".join(
        f'<tspan fill="{COLOURS[name]}">{counts[name]} {name}</tspan>' for name in counts
    )
    title = f"Times as fast as the fastest peer on an H100, with a bar for each call: {legend}"
    parts = [
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        f'<text x="{LEFT}" y="18">{title}</text>',
    ]
    for tick in TICKS:
        y, colour = height(tick), "black" if tick == 1 else "#ddd"
        label = f"{tick}+" if tick == TICKS[-1] else tick
        parts.append(f'<path d="M{LEFT} {y}H{WIDTH - 10}" stroke="{colour}"/>')
        parts.append(f'<text x="{LEFT - 6}" y="{y + 4}" text-anchor="end">{label}</text>')
    step = (WIDTH - 10 - LEFT) / len(calls)
    for number, speed_up in enumerate(calls):
        line = f"M{LEFT + step * (number + 0.5):.1f} {height(1)}V{height(speed_up)}"
        pen = f'stroke="{COLOURS[outcome(speed_up)]}" stroke-width="{0.7 * step:.1f}" stroke-linecap="round"'
        parts.append(f'<path d="{line}" {pen}/>')
    size = f'width="{WIDTH}" height="{HEIGHT}" font-family="sans-serif" font-size="12"'
    body = "\n".join(parts)
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" {size}>\n{body}\n</svg>\n'
    (DOCS / "performance.svg").write_text(svg, encoding="utf-8")
    mean, median = statistics.geometric_mean(calls), statistics.median(calls)
    print(f"{len(calls)} calls: geometric mean {mean:.2f}, median {median:.2f}, {counts}")


if __name__ == "__main__":
    main()
