"""The rows of `everyday/fused.rs`, as PyTorch's users write them."""

from typing import Any

import torch
from everyday_row import Row
from torch import linalg, randn
from torch.nn import functional


def pair_forces(p: Any) -> Any:
    gaps = p[None] - p[:, None]
    inverse = (gaps.square().sum(2, keepdim=True) + 0.01).rsqrt()
    return (gaps * inverse * inverse * inverse).sum(1)


def min_max_rows(x: Any) -> Any:
    low = x.amin(1, keepdim=True)
    return (x - low) / (x.amax(1, keepdim=True) - low)


def rms_norm(x: Any, v: Any) -> Any:
    return x * (x.square().mean(1, keepdim=True) + 1e-6).rsqrt() * v


def sweep(a: Any, b: Any) -> None:
    b[1:-1, 1:-1] = (a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1]) * 0.2


def compiled(inputs: list[Any], work: Any) -> Row:
    return Row(inputs, work, is_compiled=True)


def standardised(x: Any, axes: tuple[int, ...]) -> Any:
    variance = x.var(axes, correction=0, keepdim=True)
    return (x - x.mean(axes, keepdim=True)) * (variance + 1e-5).rsqrt()


def channel_norm(x: Any, gains: Any) -> Any:
    return functional.layer_norm(x.permute(0, 2, 3, 1), (64,)).permute(0, 3, 1, 2) * gains


def n_body(places: Any, masses: Any) -> Any:
    gaps = [own.T - own for own in places.split(1, 1)]
    pull = (gaps[0].square() + gaps[1].square() + gaps[2].square() + 0.01).pow(-1.5)
    return torch.stack([(gap * pull * masses).sum(1) for gap in gaps], 1)


def heat_3d(a: Any, b: Any) -> None:
    n = len(a) - 2

    def at(i: int, j: int, k: int) -> Any:
        return a[i : i + n, j : j + n, k : k + n]

    around = at(2, 1, 1) + at(0, 1, 1) + at(1, 2, 1) + at(1, 0, 1) + at(1, 1, 2) + at(1, 1, 0)
    b[1:-1, 1:-1, 1:-1] = around * 0.125 + at(1, 1, 1) * 0.25


def fdtd_2d(ex: Any, ey: Any, hz: Any) -> None:
    ey[1:] -= (hz[1:] - hz[:-1]) * 0.5
    ex[:, 1:] -= (hz[:, 1:] - hz[:, :-1]) * 0.5
    hz[:-1, :-1] -= (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1]) * 0.7


def life(cells: Any) -> Any:
    count = sum(cells.roll((at // 3 - 1, at % 3 - 1), (0, 1)) for at in [0, 1, 2, 3, 5, 6, 7, 8])
    return ((count == 3) | ((count == 2) & (cells == 1))).byte()


def nearest(x: Any, centres: Any) -> Any:
    return (x[:, None] - centres).square().sum(2).argmin(1)


def density(x: Any) -> Any:
    return ((x[:, None] - x).square().sum(2) * -0.5).exp().mean(1)


def programs(odd: int) -> dict[str, Row]:
    side, tokens = 56 + 2 * odd, 512 + odd
    maps, gains = randn(64, 64, side, side), randn(64, 1, 1)
    return {
        "batch_norm": compiled([maps, gains], lambda x, g: (standardised(x, (0, 2, 3)) * g).relu()),
        "instance_norm": compiled([maps, gains], lambda x, g: standardised(x, (2, 3)) * g),
        "channel_norm": compiled([maps, gains], channel_norm),
        "max_pool": compiled([maps], lambda x: x.view(64, 64, side // 2, 2, -1, 2).amax((3, 5))),
        "masked_softmax": compiled(
            [randn(64, tokens, tokens), randn(tokens, tokens) > 0],
            lambda x, mask: torch.where(mask, x * 0.125, -torch.inf).softmax(2),
        ),
        "n_body": compiled([randn(4096 + odd, 3).double(), randn(4096 + odd).double()], n_body),
        "heat_3d": compiled([randn([200 + odd] * 3).double() for _ in range(2)], heat_3d),
        "fdtd_2d": compiled([randn([2048 + odd] * 2).double() for _ in range(3)], fdtd_2d),
        "life": compiled([(randn(4096 + odd, 4096 + odd) > 0).byte()], life),
        # Without the compiler, the differences of these two take over 12 GB.
        "nearest_128": compiled([randn(100_000, 128 + odd), randn(256, 128 + odd)], nearest),
        "density": compiled([randn(16_384, 16 + odd)], density),
    }


def rows(odd: int, a: Any, x: Any) -> dict[str, Row]:
    side = len(x)
    y, v = randn(side, side), randn(side)
    by_length = {}
    for length in [3, 10, 100, 1000, 10_000, 100_000]:
        table = randn(len(a) // length, length + odd)
        by_length[f"softmax_{length}"] = compiled([table], lambda x: x.softmax(1))
        by_length[f"rms_norm_{length}"] = compiled([table, randn(length + odd)], rms_norm)
    return (
        by_length
        | programs(odd)
        | {
            "roll_laplace": compiled(
                [x], lambda x: x.roll(1, 0) + x.roll(-1, 0) + x.roll(1, 1) + x.roll(-1, 1) - x * 4
            ),
            "norm": Row([a], linalg.vector_norm, lambda xp, a: xp.linalg.norm(a)),
            "unit_rows": compiled([x], lambda x: x / x.norm(dim=1, keepdim=True)),
            "rms_norm": compiled([x, v], rms_norm),
            "min_max_rows": compiled([x], min_max_rows),
            "residual_norm": compiled(
                [x, y, v], lambda x, y, v: functional.layer_norm(x + y, v.shape, v, v)
            ),
            "logsumexp": compiled([x], lambda x: x.logsumexp(1)),
            "cross_entropy": compiled([x, y], lambda x, y: (x.log_softmax(1) * y).sum(1).mean()),
            "cosine_rows": compiled(
                [x, y], lambda x, y: (x * y).sum(1) / (x.square().sum(1) * y.square().sum(1)).sqrt()
            ),
            "softmax_axis0": compiled([x], lambda x: x.softmax(0)),
            "moving_mean": compiled([a], lambda a: a.unfold(0, 64 + odd, 1).mean(1)),
            "pair_forces": compiled([randn(2 * side, 3)], pair_forces),
            "nearest": compiled([randn(1 << 18, 32 + odd), randn(64, 32 + odd)], nearest),
            "layer_norm_bf16": compiled(
                [x.bfloat16(), v.bfloat16()], lambda x, v: functional.layer_norm(x, v.shape) * v
            ),
            "z_scores": compiled(
                [x], lambda x: (x - x.mean(1, keepdim=True)) / x.std(1, correction=0, keepdim=True)
            ),
            "min_max_columns": compiled([x], lambda x: (x.amin(0), x.amax(0))),
            "pair_distances": compiled(
                [randn(side, 128 + odd)], lambda p: (p[:, None] - p).abs().sum(2)
            ),
            "sweep_f64": compiled([x.double(), x.double()], sweep),
        }
    )
