#!/usr/bin/env python3
"""Draw the CUDA table of docs/performance.md as docs/performance.svg.

python3 benches/chart.py
"""

import math
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
WIDTH, LEFT, TOP, ROW = 720, 130, 50, 17
TICKS = [0.5, 1, 2, 4, 8, 16, 32]
OVER_EAGER, OVER_FASTEST = "#e69f00", "#0072b2"


def speed_ups() -> dict[str, tuple[float, float]]:
    """For each workload, the times of eager PyTorch and of the fastest peer over strida's."""
    section = (DOCS / "performance.md").read_text().split("## CUDA")[1].split("\n## ")[0]
    first_table = next(part for part in section.split("\n\n") if part.startswith("|"))
    table = [line.split("|")[1:-1] for line in first_table.splitlines()]
    rows = {}
    for name, _, *cells in table[2:]:
        ours, *peers = (float(cell.replace(",", "")) for cell in cells[:5] if cell.strip())
        rows[name.strip()] = (peers[0] / ours, min(peers) / ours)
    return rows


def place(speed_up: float) -> float:
    share = math.log(speed_up / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return round(LEFT + (WIDTH - LEFT - 30) * share, 1)


def main() -> None:
    rows = speed_ups()
    bottom = TOP + ROW * len(rows)
    parts = [
        f'<rect width="{WIDTH}" height="{bottom + 10}" fill="white"/>',
        f'<text x="{LEFT}" y="18">Times as fast as <tspan fill="{OVER_EAGER}">○ eager PyTorch</tspan>',
        f' and <tspan fill="{OVER_FASTEST}">● the fastest of four peers</tspan></text>',
    ]
    for tick in TICKS:
        x, colour = place(tick), "black" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{x} {TOP - 4}V{bottom}" stroke="{colour}"/>')
        parts.append(f'<text x="{x}" y="{TOP - 10}" text-anchor="middle">{tick}</text>')
    for number, (name, ratios) in enumerate(sorted(rows.items(), key=lambda row: -row[1][0])):
        y, (eager, fastest) = TOP + ROW * number + 8, map(place, ratios)
        parts += [
            f'<text x="{LEFT - 8}" y="{y + 4}" text-anchor="end">{name}</text>',
            f'<path d="M{fastest} {y}H{eager}" stroke="#bbb"/>',
            f'<circle cx="{eager}" cy="{y}" r="5.5" fill="white" stroke="{OVER_EAGER}" stroke-width="2"/>',
            f'<circle cx="{fastest}" cy="{y}" r="3.5" fill="{OVER_FASTEST}"/>',
        ]
    size = f'width="{WIDTH}" height="{bottom + 10}" font-family="sans-serif" font-size="12"'
    body = "\n".join(parts)
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" {size}>\n{body}\n</svg>\n'
    (DOCS / "performance.svg").write_text(svg, encoding="utf-8")


if __name__ == "__main__":
    main()
