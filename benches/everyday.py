#!/usr/bin/env python3
"""Time everyday calls in strida and in its peers, and print the ratios as a table.

    python3 benches/everyday.py [--device cuda] [--operations] [--odd] [--only A,B] [--program FILE]

The peers are eager PyTorch and CuPy on a GPU, where tasks of several calls are also timed under
`torch.compile`. On the host they are PyTorch, and NumPy or SciPy. `everyday/main.rs` explains the options.
"""

import argparse
import importlib
import json
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from timeit import timeit

import everyday_operations
import everyday_tasks
import torch
from compare import HERE, cell, timings
from everyday_row import Row
from timing import measure

# A row should take no more than this many times the fastest peer's time.
LIMIT = 1.25


def time_call(call: Callable[[], object], device: str, batch_seconds: float) -> float:
    if device == "cuda":
        return measure(call, lambda _: torch.cuda.synchronize(), batch_seconds)[0]
    # The host has nothing to compile, so one call is enough to time a slow one.
    seconds = timeit(call, number=1)
    return seconds * 1e6 if seconds > 0.2 else measure(call, id, batch_seconds)[0]


def time_peers(row: Row, device: str, batch_seconds: float) -> dict[str, float]:
    calls = {}
    if row.torch:
        calls["PyTorch"] = partial(row.torch, *row.inputs)
        if row.is_compiled and device == "cuda":
            calls["compile"] = partial(torch.compile(row.torch, dynamic=False), *row.inputs)
    if row.array:
        name = "CuPy" if device == "cuda" else "NumPy"
        module = importlib.import_module(name.lower())
        calls[name] = partial(row.array, module, *map(module.from_dlpack, row.inputs))
    times = {}
    for peer, call in calls.items():
        try:
            times[peer] = time_call(call, device, batch_seconds)
        except (RuntimeError, AttributeError) as error:
            print(f"{peer} cannot run a row: {str(error)[:100]}", file=sys.stderr)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--operations", action="store_true")
    parser.add_argument("--odd", action="store_true")
    parser.add_argument("--only")
    parser.add_argument("--program")
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()

    manifest = str(HERE.parent / "Cargo.toml")
    cargo = [
        "cargo",
        "bench",
        "--manifest-path",
        manifest,
        "--features=fft",
        "--bench=everyday",
        "--",
    ]
    command = [options.program] if options.program else cargo
    command += ["--device", options.device, *(["--only", options.only] if options.only else [])]
    command += ["--operations"] * options.operations + ["--odd"] * options.odd
    _, ours = timings(command)

    device = "cpu" if options.device == "cpu" else "cuda"
    torch.set_default_device(device)
    rows = (everyday_operations if options.operations else everyday_tasks).rows(int(options.odd))
    print("| row | strida, µs | fastest peer | its time, µs | ratio |\n|---|--:|---|--:|--:|")
    ratios = {}
    for name, own in ours.items():
        times = time_peers(rows[name], device, 0.002 if options.operations else 0.02)
        peer = min(times, key=times.__getitem__)
        ratios[name] = own["strida"] / times[peer]
        print(
            f"| {name} | {cell(own['strida'])} | {peer} | {cell(times[peer])} | {ratios[name]:.2f} |",
            flush=True,
        )
        own |= times
    # A call that only reads a layout takes nanoseconds, and would flatter the mean.
    mean = statistics.geometric_mean(ratios[name] for name in ours if ours[name]["launches"])
    over = ", ".join(name for name, ratio in ratios.items() if ratio > LIMIT) or "none"
    print(
        f"\nThe rows that launch work take {mean:.2f} of the fastest peer's time. Over {LIMIT}: {over}."
    )
    if options.json:
        options.json.write_text(json.dumps(ours, indent=1))


if __name__ == "__main__":
    main()
