#!/usr/bin/env python3
"""Time strida and eager PyTorch on many shapes, views and types, and print where strida is slowest.

    python3 benches/sweep.py [--only sum,f16] [--program FILE] [--json FILE]

`--only` keeps the cases whose names hold one of these texts. The cases are in `workloads/sweep.rs`.
"""

import argparse
import json
import math
import statistics
from collections.abc import Callable
from pathlib import Path

import torch
from compare import strida_command, timings
from timing import measure

TYPES = {"u8": torch.uint8, "f16": torch.float16, "f32": torch.float32, "f64": torch.float64}
# No case of at least this many bytes should take longer than so many times PyTorch's time.
LARGE_BYTES = 64 << 20
LIMIT = 1.25


def random(shape: list[int], dtype: torch.dtype) -> torch.Tensor:
    return (torch.randn(shape, device="cuda") * 8).abs().to(dtype)


def viewed(shape: list[int], dtype: torch.dtype, view: str) -> torch.Tensor:
    *outer, last = shape
    match view:
        case "cropped":
            return random([*outer, last + 2], dtype)[..., 1:-1]
        case "stepped":
            return random([*outer, last * 2], dtype)[..., ::2]
        case "broadcast":
            return random([*outer, 1], dtype).expand(shape)
        case "misaligned":
            return random([math.prod(shape) + 1], dtype)[1:].view(shape)
        case "transposed":
            return random(shape[::-1], dtype).permute(*reversed(range(len(shape))))
    return random(shape, dtype)


def in_torch(name: str) -> Callable[[], torch.Tensor]:
    operation, axis_text, type_name, extents, view = name.split()
    axis, dtype, shape = int(axis_text), TYPES[type_name], [*map(int, extents.split("x"))]
    x = viewed(shape, dtype, view)
    y = random(shape if operation == "add" else [shape[axis]], dtype)
    order = torch.randperm(shape[axis] if operation == "take" else 1, device="cuda")
    calls: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
        "add": lambda x: x + y,
        "bias": lambda x: x + y.unsqueeze(1 - axis),
        "take": lambda x: x.index_select(axis, order),
        "copy": lambda x: x.clone(memory_format=torch.contiguous_format),
        "cast": lambda x: x.half() if dtype == torch.float32 else x.float(),
        "sum": lambda x: x.sum(axis),
        "max": lambda x: x.amax(axis),
        "argmax": lambda x: x.argmax(axis),
        "cumsum": lambda x: x.cumsum(axis),
        "var": lambda x: x.var(axis, correction=0),
        "softmax": lambda x: x.softmax(axis),
    }
    call = calls[operation]
    if view != "reversed":
        return lambda: call(x)
    # PyTorch has no negative strides, so its reversal is a copy.
    return lambda: x.flip(-1) if operation == "copy" else call(x.flip(-1))


def input_bytes(name: str) -> int:
    _, _, type_name, extents, _ = name.split()
    return math.prod(map(int, extents.split("x"))) * int(TYPES[type_name].itemsize)


def report(rows: dict[str, dict[str, float]]) -> None:
    ratios = {name: row["strida"] / row["torch"] for name, row in rows.items()}
    large = sorted(
        (name for name in rows if input_bytes(name) >= LARGE_BYTES), key=ratios.__getitem__
    )
    over = [name for name in large if ratios[name] > LIMIT]
    mean = statistics.geometric_mean(ratios[name] for name in large)
    print(
        f"{len(large)} large cases take {mean:.2f} of PyTorch's time, and {len(over)} over {LIMIT}."
    )
    header = "\n| case | strida, µs | PyTorch, µs | ratio | scratch, MiB |\n|---|--:|--:|--:|--:|"
    sizes = [name for name in rows if name.endswith("000 dense") and "x" not in name]
    for names in (large[::-1][: max(len(over), 5)], sorted(sizes)):
        print(header)
        for name in names:
            row = rows[name]
            cells = f"{row['strida']:.1f} | {row['torch']:.1f} | {ratios[name]:.2f}"
            print(f"| {name} | {cells} | {row['scratch_bytes'] / 2**20:.1f} |")
    greediest = max(large, key=lambda name: rows[name]["scratch_bytes"] / input_bytes(name))
    share = rows[greediest]["scratch_bytes"] / input_bytes(greediest)
    print(f"\nThe most scratch is {share:.2f} of the input, for {greediest}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only")
    parser.add_argument("--program")
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    only = ["--only", options.only] if options.only else []
    _, rows = timings([*strida_command(options.program), "--device", "cuda", "--sweep", *only])
    for name, row in rows.items():
        row["torch"] = measure(in_torch(name), lambda _: torch.cuda.synchronize(), 0.002)[0]
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))
    report(rows)


if __name__ == "__main__":
    main()
