#!/usr/bin/env python3
"""Time the GPU workloads in PyTorch, torch.compile, JAX and CuPy.

    python3 peers.py [--peers torch,compile,jax,cupy] [--only add,softmax] [--json FILE]

A figure is microseconds a call, timed as in `timing.py`. Inputs are random.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_ENABLE_X64", "1")
os.environ.setdefault("JAX_DEFAULT_MATMUL_PRECISION", "highest")

import numpy as np
import torch
from timing import measure

# The peers' modules and arrays share no type.
Module = Any
Array = Any
Spec = tuple[str, tuple[int, ...]]
Call = Callable[[], Array]
Wait = Callable[[Array], object]

N = 1 << 26
SQUARE = (8192, 8192)
TABLE = (1 << 21, 32)


def sigmoid(xp: Module, x: Array) -> Array:
    return torch.sigmoid(x) if xp is torch else 1 / (1 + xp.exp(-x))


def relu(xp: Module, x: Array) -> Array:
    return torch.relu(x) if xp is torch else xp.maximum(x, 0)


def dense(xp: Module, x: Array) -> Array:
    if xp is torch:
        return x.contiguous()
    return xp.ascontiguousarray(x) if xp.__name__ == "cupy" else x


def softmax(xp: Module, x: Array) -> Array:
    if xp is torch:
        return torch.softmax(x, 1)
    e = xp.exp(x - x.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


def layer_norm(xp: Module, x: Array) -> Array:
    if xp is torch:
        return torch.nn.functional.layer_norm(x, x.shape[1:])
    return (x - x.mean(1, keepdims=True)) / xp.sqrt(x.var(1, keepdims=True) + 1e-5)


def standardize(xp: Module, x: Array) -> Array:
    return (x - x.mean(0)) / (x.std(0, correction=0) if xp is torch else x.std(0))


def image(xp: Module, x: Array, mean: Array, std: Array) -> Array:
    if xp is torch:
        return ((x.float() / 255 - mean) / std).permute(0, 3, 1, 2).contiguous()
    return dense(xp, ((x.astype("float32") / 255 - mean) / std).transpose(0, 3, 1, 2))


def stencil(xp: Module, u: Array) -> Array:
    return 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


def nearest(xp: Module, x: Array, c: Array) -> Array:
    return ((x[:, None, :] - c[None, :, :]) ** 2).sum(2).argmin(1)


def sort(xp: Module, x: Array) -> Array:
    return torch.sort(x).values if xp is torch else xp.sort(x)


def median(xp: Module, x: Array) -> Array:
    return torch.median(x, 0).values if xp is torch else xp.median(x, 0)


def f32(*shape: int) -> Spec:
    return ("float32", shape)


def f64(*shape: int) -> Spec:
    return ("float64", shape)


def bf16(*shape: int) -> Spec:
    return ("bfloat16", shape)


WORKLOADS: dict[str, tuple[Callable[..., Array], list[Spec]]] = {
    "add": (lambda xp, a, b: a + b, [f32(N)] * 2),
    "relu_bf16": (relu, [bf16(2 * N)]),
    "sigmoid": (sigmoid, [f32(N)]),
    "sigmoid_f64": (sigmoid, [f64(N)]),
    "chain": (lambda xp, a, b, c: sigmoid(xp, a * b + c) * 2 - 1, [f32(N)] * 3),
    "bias_relu": (lambda xp, x, b: relu(xp, x + b), [f32(*SQUARE), f32(8192)]),
    "transpose": (lambda xp, x: dense(xp, x.T), [f32(*SQUARE)]),
    "stencil": (stencil, [f32(*SQUARE)]),
    "image": (image, [("uint8", (512, 224, 224, 3)), f32(3), f32(3)]),
    "sum": (lambda xp, x: x.sum(), [f32(N)]),
    "sum_axis0": (lambda xp, x: x.sum(0), [f32(*SQUARE)]),
    "sum_axis1": (lambda xp, x: x.sum(1), [f32(*SQUARE)]),
    "argmax_axis1": (lambda xp, x: x.argmax(1), [f32(*TABLE)]),
    "squared_error": (lambda xp, a, b: ((a - b) ** 2).sum(), [f32(N)] * 2),
    "softmax": (softmax, [f32(*SQUARE)]),
    "layer_norm": (layer_norm, [f32(*SQUARE)]),
    "standardize": (standardize, [f32(*TABLE)]),
    "nearest": (nearest, [f32(1 << 18, 32), f32(64, 32)]),
    "cumsum": (lambda xp, x: x.cumsum(0), [f32(N)]),
    "sort": (sort, [f32(1 << 24)]),
    "median_axis0": (median, [f32(*TABLE)]),
    "take_rows": (lambda xp, x, i: x[i], [f32(*TABLE), ("permutation", TABLE[:1])]),
    "gemm_f32": (lambda xp, a, b: a @ b, [f32(4096, 4096)] * 2),
    "gemm_f64": (lambda xp, a, b: a @ b, [f64(4096, 4096)] * 2),
    "gemm_bf16": (lambda xp, a, b: a @ b, [bf16(*SQUARE)] * 2),
    "gemv_f64": (lambda xp, a, x: a @ x, [f64(*SQUARE), f64(8192)]),
    "small_add": (lambda xp, a, b: a + b, [f32(1024)] * 2),
    "small_chain": (lambda xp, a, b, c: sigmoid(xp, a * b + c) * 2 - 1, [f32(1024)] * 3),
}


def random_input(kind: str, shape: tuple[int, ...]) -> Array:
    if kind == "permutation":
        return torch.randperm(shape[0], device="cuda")
    if kind == "uint8":
        return torch.randint(0, 256, shape, dtype=torch.uint8, device="cuda")
    return torch.randn(shape, dtype=getattr(torch, kind), device="cuda")


def bind(peer: str, fn: Callable[..., Array], inputs: list[Array]) -> tuple[Call, Wait]:
    """The workload as one peer runs it: a call, and a way to wait for its result."""
    if peer == "jax":
        import jax

        args = [jax.numpy.from_dlpack(t) for t in inputs]
        jitted = jax.jit(lambda *a: fn(jax.numpy, *a))
        return lambda: jitted(*args), jax.block_until_ready
    if peer == "cupy":
        import cupy

        args = [cupy.from_dlpack(t) for t in inputs]
        return lambda: fn(cupy, *args), synchronize
    if peer == "compile":
        torch.compiler.reset()
        fn = torch.compile(fn, dynamic=False)
    return lambda: fn(torch, *inputs), synchronize


def synchronize(_: Array) -> None:
    torch.cuda.synchronize()


def torch_only() -> dict[str, Call]:
    """Transfers, random numbers and the machine's ceilings."""
    host = torch.from_numpy(np.random.default_rng(0).random(N, dtype=np.float32))
    pinned, device = host.pin_memory(), host.cuda()
    spare = torch.empty_like(device)
    return {
        "upload": lambda: host.cuda(),
        "download": lambda: device.cpu(),
        "randn": lambda: torch.randn(N, device="cuda"),
        "ceiling_copy": lambda: spare.copy_(device),
        "ceiling_upload": lambda: spare.copy_(pinned, non_blocking=True),
        "ceiling_download": lambda: pinned.copy_(device, non_blocking=True),
    }


def factorisations(suffix: str, dtype: str) -> dict[str, Call]:
    """In eager PyTorch alone: the other peers call the same library."""
    a, b = random_input(dtype, (2048, 2048)), random_input(dtype, (2048, 2048))
    symmetric, vector = a + a.T, b[0].clone()
    return {
        f"solve{suffix}": lambda: torch.linalg.solve(a, b),
        f"solve_vector{suffix}": lambda: torch.linalg.solve(a, vector),
        f"svd{suffix}": lambda: torch.linalg.svd(a, full_matrices=False),
        f"eigh{suffix}": lambda: torch.linalg.eigh(symmetric),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", default="torch,compile,jax,cupy")
    parser.add_argument("--only", default="")
    parser.add_argument("--json")
    options = parser.parse_args()
    peers, only = options.peers.split(","), set(filter(None, options.only.split(",")))
    results: dict[str, Any] = {"device": torch.cuda.get_device_name(), "us": {}, "first_call_s": {}}
    print(results["device"], f"\n{'us a call':18}", *(f"{p:>10}" for p in peers))

    def record(name: str, timings: dict[str, tuple[float, float]]) -> None:
        results["us"][name] = {p: round(t[0], 2) for p, t in timings.items()}
        results["first_call_s"][name] = {p: round(t[1], 3) for p, t in timings.items()}
        cells = (f"{timings[p][0]:10.1f}" if p in timings else f"{'-':>10}" for p in peers)
        print(f"{name:18}", *cells, flush=True)
        if options.json:
            with open(options.json, "w") as file:
                json.dump(results, file, indent=1)

    linalg = factorisations("", "float32") | factorisations("_f64", "float64")
    for name, call in (torch_only() | linalg).items():
        if not only or name in only or name.startswith("ceiling"):
            record(name, {"torch": measure(call, synchronize)})
    for name, (fn, specs) in WORKLOADS.items():
        if only and name not in only:
            continue
        inputs, timings = [random_input(*spec) for spec in specs], {}
        torch.cuda.synchronize()
        for peer in peers:
            try:
                timings[peer] = measure(*bind(peer, fn, inputs))
            except Exception as error:  # noqa: BLE001 (each peer has its own for a missing type)
                print(f"{name} in {peer}: {str(error)[:100]}", file=sys.stderr)
        record(name, timings)


if __name__ == "__main__":
    main()
