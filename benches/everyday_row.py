"""A row of the everyday benchmark, as the peers compute it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch


@dataclass
class Row:
    inputs: Sequence[Any]
    torch: Callable[..., Any] | None
    # This form takes NumPy or CuPy first, and then the inputs as its arrays.
    array: Callable[..., Any] | None = None
    is_compiled: bool = False


def codes(bound: int, *shape: int) -> Any:
    return torch.randint(bound, shape)


def definite(m: Any) -> Any:
    return m @ m.mT + torch.eye(m.shape[-1])
