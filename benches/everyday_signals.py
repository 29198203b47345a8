"""The rows of `everyday/signals.rs`, as the users of PyTorch, SciPy and CuPy write them."""

import importlib
from typing import Any

import torch
from everyday_row import Row
from torch import fft, randn
from torch.nn import functional


def scipy(xp: Any, name: str) -> Any:
    """A module of SciPy, or CuPy's copy of it."""
    return importlib.import_module(f"{'cupyx.' * (xp.__name__ == 'cupy')}scipy.{name}")


def log_mel(waves: Any, window: Any, filters: Any) -> Any:
    spectra = torch.stft(waves, 400, 160, window=window, return_complex=True)
    power = spectra.real.square() + spectra.imag.square()
    return (filters @ power).clamp(min=1e-10).log10()


def by_one_transform(a: Any, weights: Any) -> Any:
    return fft.irfft(fft.rfft(a, 1 << 25) * fft.rfft(weights, 1 << 25))


def transform(x: Any, name: str) -> Row:
    return Row([x], getattr(fft, name), lambda xp, x: getattr(scipy(xp, "fft"), name)(x))


def rows(odd: int, a: Any, x: Any) -> dict[str, Row]:
    z, series = torch.complex(x, randn(x.shape)), a[: len(a) // 16]
    sound = [randn(64, 480_000 + odd), torch.hann_window(400), randn(80, 201).abs()]
    return {
        "complex_chain": Row(
            [z], lambda z: abs(z * z.conj() + z), lambda _, z: abs(z * z.conj() + z), True
        ),
        "fft_rows": transform(z, "fft"),
        "fft_prime": transform(z[:, :4001].contiguous(), "fft"),
        "rfft2": transform(x, "rfft2"),
        "log_mel": Row(sound, log_mel, None, True),
        "fir_101": Row(
            [a, randn(101)],
            lambda a, k: functional.conv1d(a[None, None], k[None, None]),
            lambda xp, a, k: scipy(xp, "signal").convolve(a, k, "valid"),
        ),
        "fir_8191": Row(
            [a, randn(8191)],
            by_one_transform,
            lambda xp, a, k: scipy(xp, "signal").oaconvolve(a, k),
        ),
        "blur_5x5": Row(
            [x, randn(5, 5)],
            lambda x, k: functional.conv2d(x[None, None], k[None, None]),
            lambda xp, x, k: scipy(xp, "ndimage").correlate(x, k),
        ),
        "rolling_max": Row(
            [series],
            lambda a: a.unfold(0, 1000, 1).amax(1),
            lambda xp, a: scipy(xp, "ndimage").maximum_filter1d(a, 1000),
        ),
        "rolling_std": Row([series], lambda a: a.unfold(0, 1000, 1).std(1)),
    }


def operations(x: Any, y: Any) -> dict[str, Row]:
    """The rows of `everyday/operations.rs` for the modules `fft` and `signal`."""
    z, side, weights = torch.complex(x, y), len(x), randn(31)
    half, window = fft.rfft(x), torch.hann_window(256)
    spectra = torch.stft(x, 256, 128, window=window, return_complex=True)
    calls = {
        "fft": lambda: fft.fft(z, dim=0),
        "ifft": lambda: fft.ifft(z),
        "fftn": lambda: fft.fftn(z),
        "ifftn": lambda: fft.ifftn(z),
        "rfft": lambda: fft.rfft(x),
        "irfft": lambda: fft.irfft(half, side),
        "rfftn": lambda: fft.rfftn(x),
        "irfftn": lambda: fft.irfftn(half, x.shape),
        "fftshift": lambda: fft.fftshift(z),
        "ifftshift": lambda: fft.ifftshift(z),
        # Ours are made on the host.
        "fftfreq": lambda: fft.fftfreq(x.numel(), device="cpu"),
        "rfftfreq": lambda: fft.rfftfreq(x.numel(), device="cpu"),
        "convolve": lambda: functional.conv1d(x[:, None], weights[None, None], padding=15),
        "correlate": lambda: functional.conv2d(x[None, None], y[None, None, :9, :9]),
        "stft": lambda: torch.stft(x, 256, 128, window=window, return_complex=True),
        "istft": lambda: torch.istft(spectra, 256, 128, window=window),
    }
    return {name: Row([], call) for name, call in calls.items()}
