"""The rows of `everyday/operations.rs` in PyTorch or, where it has no such call, NumPy or CuPy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import everyday_signals
import numpy as np
import torch
from everyday_row import Row, codes, definite
from torch import linalg, randn
from torch.nn import functional

Calls = dict[str, Callable[[], Any]]


def same(names: list[str], *arguments: Any, module: Any = torch) -> Calls:
    """Functions that take the same arguments. `ours=theirs` names one that PyTorch calls otherwise."""
    pairs = (name.partition("=") for name in names)
    return {ours: partial(getattr(module, theirs or ours), *arguments) for ours, _, theirs in pairs}


def elementwise(x: Any, y: Any) -> Calls:
    fraction, large, mask, shifts = x.sigmoid(), x.abs() + 1, x < y, codes(8, *x.shape)
    unary = ["abs", "sign", "square", "reciprocal", "floor", "ceil", "trunc", "round", "exp"]
    unary += ["exp2", "expm1", "sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "asinh", "erf"]
    unary += ["erfc", "relu", "sigmoid", "is_nan=isnan", "is_inf=isinf", "is_finite=isfinite"]
    unary += ["signbit", "nan_to_num"]
    positive = ["sqrt", "rsqrt", "log", "log1p", "log2", "log10", "asin", "acos", "atanh", "lgamma"]
    binary = ["maximum", "minimum", "floor_divide", "remainder", "atan2", "hypot", "copysign"]
    binary += ["logaddexp", "nextafter", "equal=eq", "not_equal", "less", "less_equal", "greater"]
    binary += ["greater_equal", "is_close=isclose", "all_close=allclose", "try_add=add"]
    binary += ["try_sub=sub", "try_mul=mul", "try_div=div", "try_rem=fmod"]
    z = torch.complex(x, y)
    return {
        **same(["conj=conj_physical", "modulus=abs", "arg=angle"], z),
        "complex": lambda: torch.complex(x, y),
        "re": lambda: z.real.contiguous(),
        "im": lambda: z.imag.contiguous(),
        **same(unary, x),
        **same(positive, fraction),
        **same(binary, x, y),
        **same(["silu", "softplus", "gelu", "leaky_relu", "elu"], x, module=functional),
        **same(["bitwise_left_shift", "bitwise_right_shift"], shifts, shifts),
        "gelu_tanh": lambda: functional.gelu(x, approximate="tanh"),
        "acosh": large.acosh,
        "pow": lambda: fraction**y,
        "clip": lambda: x.clip(-1, 1),
        "cast": x.int,
        "select": lambda: torch.where(mask, x, y),
        "nan_to_num_with": lambda: x.nan_to_num(1.0),
        "is_close_with": lambda: x.isclose(y, equal_nan=True),
        "all_close_with": lambda: x.allclose(y, equal_nan=True),
    }


def moment(x: Any, order: int) -> Any:
    centred = x - x.mean(1, keepdim=True)
    return (centred**order).mean(1) / centred.square().mean(1) ** (order / 2)


def statistics(x: Any, y: Any) -> Calls:
    along = ["sum", "prod", "min=amin", "max=amax", "argmin", "argmax", "mean", "logsumexp"]
    along += ["median", "count_nonzero", "nan_sum=nansum", "nan_mean=nanmean", "cumsum", "cumprod"]
    along += ["nan_median=nanmedian", "cummin", "cummax", "softmax", "log_softmax", "sort"]
    along += ["argsort", "var", "std", "mean_std=std_mean"]
    labels, few, ordered = codes(1000, x.numel()), codes(1000, 100), y.sort(1).values
    edges, points, weights = ordered[0, ::8].clone(), x[:, :64].clone(), y.abs()
    qs = torch.tensor([0.1, 0.5, 0.9])
    return {
        **same(along, x, 1),
        **same(["any", "all"], x < y, 1),
        **same(["quantile", "nan_quantile=nanquantile"], x, 0.9, 1),
        **same(["quantiles=quantile", "nan_quantiles=nanquantile"], x, qs, 1),
        **same(["diff", "cov", "corrcoef"], x),
        **same(["unique", "bincount"], labels),
        "norm": lambda: x.norm(dim=1),
        "vector_norm": lambda: linalg.vector_norm(x, 3, 1),
        "rolling": lambda: functional.avg_pool1d(x, 50, 1),
        "skew": lambda: moment(x, 3),
        "kurtosis": lambda: moment(x, 4) - 3,
        "average": lambda: (x * weights).sum(1) / weights.sum(1),
        "layer_norm": lambda: functional.layer_norm(x, x.shape[1:]),
        "cdist": lambda: torch.cdist(points, points),
        "cdist_with": lambda: torch.cdist(points, points, 1),
        "sort_with": lambda: x.sort(0, descending=True),
        "argsort_with": lambda: x.argsort(0, descending=True),
        "top_k": lambda: x.topk(5),
        "bottom_k": lambda: x.topk(200, largest=False),
        "mode": lambda: labels.view(x.shape).mode(1),
        "unique_counts": lambda: labels.unique(return_counts=True),
        "unique_inverse": lambda: labels.unique(return_inverse=True),
        "isin": lambda: torch.isin(labels, few),
        "searchsorted": lambda: torch.searchsorted(edges, x),
        "searchsorted_with": lambda: torch.searchsorted(ordered, x, right=True),
        "bincount_weighted": lambda: labels.bincount(x.view(-1)),
        "histogram": lambda: x.histc(100),
        "histogram_with": lambda: x.histc(100, -2, 2),
    }


def beyond_torch(x: Any, y: Any) -> dict[str, Row]:
    edges = y[0].sort().values[::8].clone()
    calls: dict[str, Callable[[Any, Any, Any, Any], Any]] = {
        "cbrt": lambda xp, x, y, edges: xp.cbrt(x),
        "nan_prod": lambda xp, x, y, edges: xp.nanprod(x, 1),
        "nan_min": lambda xp, x, y, edges: xp.nanmin(x, 1),
        "nan_max": lambda xp, x, y, edges: xp.nanmax(x, 1),
        "nan_argmin": lambda xp, x, y, edges: xp.nanargmin(x, 1),
        "nan_argmax": lambda xp, x, y, edges: xp.nanargmax(x, 1),
        "nan_var": lambda xp, x, y, edges: xp.nanvar(x, 1, ddof=1),
        "nan_std": lambda xp, x, y, edges: xp.nanstd(x, 1, ddof=1),
        "nan_mean_std": lambda xp, x, y, edges: (xp.nanmean(x, 1), xp.nanstd(x, 1, ddof=1)),
        "interp": lambda xp, x, _, edges: xp.interp(x, edges, edges),
        "histogram_weighted": lambda xp, x, y, _: xp.histogram(x, 100, weights=y),
        "histogram_weighted_with": lambda xp, x, y, _: xp.histogram(x, 100, (-2, 2), weights=y),
        "histogram_between": lambda xp, x, _, edges: xp.histogram(x, edges),
        "histogram_between_weighted": lambda xp, x, y, edges: xp.histogram(x, edges, weights=y),
    }
    return {name: Row([x, y, edges], None, call) for name, call in calls.items()}


def indexing(x: Any, y: Any) -> Calls:
    side = len(x)
    picks, i, j = codes(side, side), codes(side, *x.shape), codes(side, *x.shape)
    mask, own, counts = x < y, x.clone(), codes(4, side)
    kept = y[mask]
    return {
        "take": lambda: x.index_select(0, picks),
        "take_along_axis": lambda: x.gather(1, i),
        "take_at": lambda: x[i, j],
        "put": lambda: own.index_copy_(0, picks, y),
        "put_along_axis": lambda: own.scatter_(1, i, y),
        "put_at": lambda: own.index_put_((i, j), y),
        "scatter_add": lambda: own.scatter_add_(1, i, y),
        "one_hot": lambda: functional.one_hot(picks, side).float(),
        "filter": lambda: x[mask],
        "nonzero": mask.nonzero,
        "assign": lambda: own[1:, 1:].copy_(y[1:, 1:]),
        "assign_where": lambda: own.masked_fill_(mask, 0),
        "assign_filtered": lambda: own.masked_scatter_(mask, kept),
        "slice_mut": lambda: own[:, ::2].fill_(1),
        "diagonal_mut": lambda: own.diagonal().fill_(1),
        "get": lambda: x[1, 2].item(),
        "set": lambda: own[1, 2].fill_(3),
        "item": lambda: x[1, 2].item(),
        "repeat_each": lambda: x.repeat_interleave(counts, 0),
        "copy_from_tensor": lambda: own.copy_(y),
    }


def shapes(x: Any, y: Any) -> Calls:
    side, row = len(x), x[0].clone()
    sizes = ["shape", "is_empty", "is_square_matrix"]
    ranks = ["rank", "is_vector", "is_matrix"]
    orders = ["strides", "layout", "is_row_major", "is_col_major"]
    dense = ["is_row_major_contiguous", "is_col_major_contiguous", "is_contiguous"]
    return {
        **dict.fromkeys(sizes, x.size),
        **dict.fromkeys(ranks, x.dim),
        **dict.fromkeys(orders, x.stride),
        **dict.fromkeys(dense, x.is_contiguous),
        **same(["numel", "t", "squeeze", "flatten", "copy=clone", "tril", "eval=detach"], x),
        **same(["unstack=unbind", "axis_iter=unbind", "unsqueeze"], x, 0),
        **same(["swap_axes=swapaxes", "move_axis=moveaxis"], x, 0, 1),
        "dtype": lambda: x.dtype,
        "device": lambda: x.device,
        "slice": lambda: x[1:, ::2],
        "permute": lambda: x.permute(1, 0),
        "as_strided": lambda: x.as_strided((side, side // 2), (side, 2)),
        "broadcast_to": lambda: row.expand(x.shape),
        "windows": lambda: x.unfold(1, 8, 1),
        "reshape": lambda: x.reshape(1, -1),
        "split": lambda: x.tensor_split([100, 1000]),
        "chunk": lambda: x.chunk(8),
        "diagonal": lambda: x.diagonal().clone(),
        "flip": lambda: x.flip(1),
        "contiguous": lambda: x.T.contiguous(),
        "to_order": lambda: x.T.contiguous().T,
        "concat": lambda: torch.cat([x, y], 1),
        "stack": lambda: torch.stack([x, y], 2),
        "pad": lambda: functional.pad(x, [1, 2, 1, 2]),
        "pad_with": lambda: functional.pad(x[None], [1, 2, 1, 2], "replicate"),
        "tile": lambda: x.tile(2, 2),
        "repeat": lambda: x.repeat_interleave(3, 1),
        "roll": lambda: x.roll([3, 5], [0, 1]),
        "triu": lambda: x.triu(1),
        "diag": row.diag,
        "meshgrid": lambda: [g.contiguous() for g in torch.meshgrid(row, row, indexing="xy")],
        "meshgrid_with": lambda: [g.contiguous() for g in torch.meshgrid(row, row, indexing="ij")],
    }


def making(x: Any) -> Calls:
    host, own = x.cpu().clone(), x.clone()
    array, small = host.numpy().copy(), host[:64, :64].numpy().copy()
    copied_in = ["from_vec", "from_vec_in", "from_slice"]
    copied_out = ["to_vec", "into_vec", "into_array"]
    return {
        **same(["zeros_like", "ones_like"], x),
        **same(["zeros", "ones"], x.shape),
        **dict.fromkeys(copied_in, lambda: torch.from_numpy(array.copy()).to(x.device)),
        **dict.fromkeys(copied_out, lambda: x.to("cpu", copy=True).numpy()),
        **dict.fromkeys(["as_slice", "as_array", "as_array_mut"], host.numpy),
        "cpu": x.cpu,
        "full": lambda: torch.full(x.shape, 2.0),
        "full_like": lambda: torch.full_like(x, 2.0),
        "scalar": lambda: torch.full((), 2.0),
        "eye": lambda: torch.eye(len(x)),
        "arange": lambda: torch.arange(x.numel()),
        "linspace": lambda: torch.linspace(0, 1, x.numel()),
        "from_view": lambda: torch.tensor(array),
        "from_fn": lambda: np.fromfunction(np.add, (64, 64), dtype=np.float32),
        "to": lambda: host.to(x.device),
        "copy_from": lambda: own.copy_(host),
        "copy_to": lambda: host.copy_(x),
        "iter": lambda: sum(small.flat),
        "map": lambda: np.vectorize(lambda x: x + 1)(small),
        "cuda": host.cuda,
        "pinned": host.pin_memory,
        "is_pinned": host.is_pinned,
    }


def algebra(x: Any, y: Any, odd: int) -> Calls:
    flat, row, triples = x.view(-1), x[0].clone(), randn(x.numel() // 4, 3)
    block, sums, side = randn(45 + odd, 45 + odd), row.clone(), 512 - 5 * odd
    b, tall, targets = randn(side, side), randn(4 * side, side // 4), randn(4 * side, 1)
    a = definite(b)
    lower = linalg.cholesky(a)
    upper = lower.T.contiguous()
    square = ["inv", "det", "slogdet", "lu", "lu_factor", "cholesky", "qr", "svd", "svdvals"]
    square += ["eigh", "eigvalsh"]
    ranked = ["pinv", "pinv_with=pinv", "matrix_rank", "matrix_rank_with=matrix_rank"]
    return {
        **same(square, a, module=linalg),
        **same(["eig", "eigvals"], b, module=linalg),
        **same(ranked, tall, module=linalg),
        **same(["lstsq", "lstsq_with=lstsq"], tall, targets, module=linalg),
        "matmul": lambda: x @ y,
        "dot": lambda: flat.dot(flat),
        "outer": lambda: row.outer(row),
        "cross": lambda: linalg.cross(triples, triples),
        "kron": lambda: block.kron(block),
        "trace": x.trace,
        "tensordot": lambda: torch.tensordot(x, y, ([0], [1])),
        "einsum": lambda: torch.einsum("ij,ij->j", x, y),
        "gemm": lambda: x.addmm(x, y, alpha=2, beta=0.5),
        "gemv": lambda: sums.addmv_(x, row, alpha=2, beta=0.5),
        "solve": lambda: linalg.solve(a, b),
        "cholesky_solve": lambda: b.cholesky_solve(lower),
        "solve_triangular": lambda: linalg.solve_triangular(upper, b, upper=True),
        "solve_triangular_with": lambda: linalg.solve_triangular(lower, b, upper=False),
        "matrix_norm": lambda: linalg.matrix_norm(x, 1),
    }


def rows(odd: int) -> dict[str, Row]:
    side = 2048 - 5 * odd
    x, y = randn(side, side), randn(side, side)
    calls = elementwise(x, y) | statistics(x, y) | indexing(x, y) | shapes(x, y)
    calls |= making(x) | algebra(x, y, odd)
    others = beyond_torch(x, y) | everyday_signals.operations(x, y)
    return {name: Row([], call) for name, call in calls.items()} | others
