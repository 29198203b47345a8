#!/usr/bin/env python3
"""Time the calls that numerical loops repeat, on one core, beside ndarray and NumPy.

    python3 benches/loops.py [--program PATH]

Needs NumPy. `--program` runs a benchmark that is already built.
"""

import argparse
import os
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from timing import measure


def numpy_calls() -> dict[str, Callable[[], object]]:
    # OpenBLAS reads this when it is loaded.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import numpy as np

    rng = np.random.default_rng(0)
    a, v = rng.uniform(0.5, 1.5, (3, 3)), rng.uniform(0.5, 1.5, 3)
    calls: dict[str, Callable[[], object]] = {
        "3 × 3 `det`": partial(np.linalg.det, a),
        "3 × 3 `inv`": partial(np.linalg.inv, a),
        "3 × 3 `solve`": partial(np.linalg.solve, a, v),
    }
    for side in (500, 4000):
        factors = rng.uniform(0.5, 1.5, side), rng.uniform(0.5, 1.5, (side, side))
        calls[f"vector times {side} × {side}"] = partial(np.matmul, *factors)
        singles = (factor.astype(np.float32) for factor in factors)
        calls[f"vector times {side} × {side} in `f32`"] = partial(np.matmul, *singles)
    return calls


def cell(nanoseconds: float) -> str:
    return f"{nanoseconds:,.0f}" if nanoseconds >= 10 else f"{nanoseconds:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program")
    program = parser.parse_args().program
    manifest = str(Path(__file__).parent.parent / "Cargo.toml")
    cargo = ["cargo", "bench", "--manifest-path", manifest, "--bench", "loops"]
    report = subprocess.check_output([program] if program else cargo, text=True)
    calls = numpy_calls()
    print("| call | strida, ns | peer | peer, ns | ratio |\n|---|--:|---|--:|--:|")
    for line in report.splitlines():
        name, time, *others = line.split("\t")
        peer, peer_time = others or ("NumPy", str(measure(calls[name], id)[0] * 1e3))
        ours, theirs = float(time), float(peer_time)
        print(f"| {name} | {cell(ours)} | {peer} | {cell(theirs)} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
