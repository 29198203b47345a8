"""The rows of `everyday/tasks.rs`, as the peers' users write them."""

from typing import Any

import everyday_fused
import everyday_signals
import torch
from everyday_row import Row, codes, definite
from torch import linalg, randn
from torch.nn import functional


def added_at(xp: Any, like: Any, indices: Any, values: Any) -> Any:
    sums = xp.zeros_like(like)
    xp.add.at(sums, indices, values)
    return sums


def resized(photos: Any) -> Any:
    planes = photos.permute(0, 3, 1, 2).float()
    smaller = functional.interpolate(planes, (224, 224), mode="bilinear", antialias=True)
    return smaller.round().byte()


def dense_relu(x: Any, weights: Any, bias: Any) -> Any:
    return torch.relu(x @ weights + bias)


def method(inputs: list[Any], name: str, *arguments: Any) -> Row:
    """A row whose function has one name and the same arguments in every peer."""
    return Row(
        inputs,
        lambda *own: getattr(torch, name)(*own, *arguments),
        lambda xp, *own: getattr(xp, name)(*own, *arguments),
    )


def factorised(name: str, *inputs: Any, **options: Any) -> Row:
    return Row(
        inputs,
        lambda *own: getattr(linalg, name)(*own, **options),
        lambda xp, *own: getattr(xp.linalg, name)(*own, **options),
    )


def indexed(x: Any, pick: Any, *others: Any) -> Row:
    return Row([x, *others], pick, lambda _, *own: pick(*own))


def rows(odd: int) -> dict[str, Row]:
    n, side = (1 << 24) + 3 * odd, 4096 - 5 * odd
    height, width = (1 << 20) - 77 * odd, 32 + odd
    a, b, x, table = randn(n), randn(n), randn(side, side), randn(height, width)
    few, many = codes(1000, n), codes(n, n)
    layer = [randn(4 * side, 512), randn(512, 2048), randn(2048)]
    threes, eights = randn(height, 3, 3), randn(height // 8, 8, 8)
    some_threes, large = definite(threes[: height // 8]), definite(randn(2048, 32, 32))
    points, small = [randn(side, 128), randn(side, 128)], randn(64, 64)
    heads = randn(12, 256 + odd, 12, 64)
    others = everyday_fused.rows(odd, a, x) | everyday_signals.rows(odd, a, x)
    return others | {
        "top_k_long": Row([a], lambda a: a.topk(100)),
        "top_k_many": Row([a], lambda a: a.topk(100_000)),
        "top_k_rows": Row([randn(1000, 100_000 + odd)], lambda x: x.topk(10)),
        "top_k_short": Row([table], lambda x: x.topk(4)),
        "argsort": Row([a], lambda a: a.argsort(stable=True), lambda xp, a: xp.argsort(a)),
        "sort_rows": method([x], "sort", 1),
        "sort_short": method([table], "sort", 1),
        "unique": method([few], "unique"),
        "isin": method([many, codes(n, 10_000)], "isin"),
        "searchsorted": method([b.sort().values, a], "searchsorted"),
        "bincount": method([few], "bincount"),
        "bincount_weighted": method([few, a], "bincount"),
        "histogram": Row([a], lambda a: a.histc(256), lambda xp, a: xp.histogram(a, 256)),
        "quantile_rows": method([x], "quantile", 0.9, 1),
        "median_short": method([table], "median", 1),
        "scatter_add": Row(
            [a, many, a], lambda like, i, a: torch.zeros_like(like).index_add_(0, i, a), added_at
        ),
        "group_sum": Row(
            [randn(1000, width), codes(1000, height), table],
            lambda like, i, a: torch.zeros_like(like).index_add_(0, i, a),
            added_at,
        ),
        "put": Row([a, many, b], lambda a, i, b: a.index_copy(0, i, b)),
        "take": indexed(a, lambda a, i: a[i], many),
        "take_columns": indexed(x, lambda x, i: x[:, i], codes(side, side)),
        "filter": indexed(a, lambda a: a[a > 0]),
        "filter_rows": indexed(table, lambda x: x[x[:, 0] > 0]),
        "nonzero": indexed(x, lambda x: (x > 1).nonzero()),
        "one_hot": Row(
            [codes(width, height)], lambda i: functional.one_hot(i, width).float(), None, True
        ),
        "concat_columns": Row(
            [table], lambda x: torch.cat([x] * 3, 1), lambda xp, x: xp.concatenate([x] * 3, 1)
        ),
        "stack_many": Row(
            [randn(1024 + odd) for _ in range(256)],
            lambda *parts: torch.stack(parts),
            lambda xp, *parts: xp.stack(parts),
        ),
        "pad_reflect": Row(
            [x],
            lambda x: functional.pad(x[None], [3] * 4, "reflect"),
            lambda xp, x: xp.pad(x, 3, "reflect"),
        ),
        "argmax_rows": method([table], "argmax", 1),
        "cumsum_axis0": method([table], "cumsum", 0),
        "cumprod": method([x], "cumprod", 1),
        "cov": method([table.T], "cov"),
        "cdist": Row(points, torch.cdist),
        "cdist_by_product": Row(points, torch.cdist),
        "dense_relu": Row(layer, dense_relu, None, True),
        "matmul_3x3": method([threes] * 2, "matmul"),
        "matmul_16x16": method([randn(height // 16, 16 + odd, 16 + odd)] * 2, "matmul"),
        "rotate_points": method([randn(4 * height, 3), randn(3, 3)], "matmul"),
        "attention_scores": method(
            [heads.permute(0, 2, 1, 3), heads.permute(0, 2, 3, 1)], "matmul"
        ),
        "dense_relu_bf16": Row([own.bfloat16() for own in layer], dense_relu, None, True),
        "gemm_bf16_ragged": Row([randn(4091, 4091).bfloat16()], lambda m: m @ m, None, True),
        "gemm_i32": method([(x * 20).int()] * 2, "matmul"),
        "inv_3x3": factorised("inv", some_threes),
        "det_3x3": factorised("det", some_threes),
        "solve_8x8": factorised("solve", definite(eights), eights),
        "cholesky_8x8": factorised("cholesky", definite(eights)),
        "eigh_3x3": factorised("eigh", some_threes[:16384]),
        "svd_3x3": factorised("svd", some_threes[:16384]),
        "qr_8x8": factorised("qr", eights[:2048]),
        "inv_32x32": factorised("inv", large),
        "eigh_32x32": factorised("eigh", large),
        "svd_32x32": factorised("svd", large),
        "lstsq_tall": Row([table, randn(height, 1)], linalg.lstsq),
        "svd_tall": factorised("svd", table, full_matrices=False),
        "qr_tall": factorised("qr", table),
        "resize": Row([(randn(256, 375, 500, 3).abs() * 60).byte()], resized),
        "to_planes": Row(
            [codes(256, 256, 224 - odd, 224 - odd, 3).byte()],
            lambda x: (x.float() / 255).permute(0, 3, 1, 2).contiguous(),
            None,
            True,
        ),
        "permutation": Row([], lambda: torch.randperm(n), lambda xp: xp.random.permutation(n)),
        "small_item": indexed(randn(1024), lambda x: x.sum().item()),
        "small_matmul": method([small] * 2, "matmul"),
        "small_solve": factorised("solve", small, small),
    }
