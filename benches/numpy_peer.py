#!/usr/bin/env python3
"""Time NumPy on the host workloads.

    python3 numpy_peer.py [--only cumsum,svd] [--json FILE]

A figure is microseconds a call, timed as in `timing.py`. Inputs are random.
"""

import argparse
import json
import platform
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from timing import measure

Array = Any
RNG = np.random.default_rng(0)
N = 1 << 24
SQUARE = (4096, 4096)
TABLE = (1 << 20, 32)
MATRIX = (2048, 2048)


def normal(shape: int | tuple[int, ...], dtype: str = "float32") -> Array:
    return RNG.standard_normal(shape, dtype)


def symmetric(dtype: str) -> Array:
    matrix = normal(MATRIX, dtype)
    return matrix + matrix.T


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def chain(a: Array, b: Array, c: Array) -> Array:
    return sigmoid(a * b + c) * 2 - 1


def softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def standardize(x: Array) -> Array:
    return (x - x.mean(0)) / x.std(0)


def factorisations(suffix: str, dtype: str) -> dict[str, Callable[[], Callable[[], Array]]]:
    square = partial(normal, MATRIX, dtype)
    return {
        f"solve{suffix}": lambda: partial(np.linalg.solve, square(), square()),
        f"solve_vector{suffix}": lambda: partial(np.linalg.solve, square(), normal(2048, dtype)),
        f"svd{suffix}": lambda: partial(np.linalg.svd, square(), full_matrices=False),
        f"eigh{suffix}": lambda: partial(np.linalg.eigh, symmetric(dtype)),
    }


# Each makes its inputs, and returns the call to time.
WORKLOADS: dict[str, Callable[[], Callable[[], Array]]] = {
    "add": lambda: partial(np.add, normal(N), normal(N)),
    "sigmoid": lambda: partial(sigmoid, normal(N)),
    "chain": lambda: partial(chain, normal(N), normal(N), normal(N)),
    "sum": lambda: normal(N).sum,
    "sum_axis0": lambda: partial(np.sum, normal(SQUARE), 0),
    "sum_axis1": lambda: partial(np.sum, normal(SQUARE), 1),
    "transpose": lambda: partial(np.ascontiguousarray, normal(SQUARE).T),
    "softmax": lambda: partial(softmax, normal(SQUARE)),
    "standardize": lambda: partial(standardize, normal(TABLE)),
    "gemm_f32": lambda: partial(np.matmul, normal(MATRIX), normal(MATRIX)),
    "gemm_f64": lambda: partial(np.matmul, normal(MATRIX, "float64"), normal(MATRIX, "float64")),
    "gemv": lambda: partial(np.matmul, normal(SQUARE), normal(4096)),
    "small_add": lambda: partial(np.add, normal(16), normal(16)),
    "cumsum": lambda: normal(N).cumsum,
    "sort": lambda: partial(np.sort, normal(1 << 22)),
    "median_axis0": lambda: partial(np.median, normal(TABLE), 0),
    "take_rows": lambda: partial(np.take, normal(TABLE), RNG.permutation(TABLE[0]), 0),
    **factorisations("", "float32"),
    **factorisations("_f64", "float64"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(WORKLOADS))
    parser.add_argument("--json")
    options = parser.parse_args()
    timings = {}
    for name, prepare in WORKLOADS.items():
        if name in options.only.split(","):
            timings[name] = {"numpy": measure(prepare(), lambda _: None)[0]}
            print(f"{name:18}{timings[name]['numpy']:12.1f}", flush=True)
    if options.json:
        device = f"{platform.machine()} with NumPy {np.__version__}"
        Path(options.json).write_text(json.dumps({"device": device, "us": timings}))


if __name__ == "__main__":
    main()
