#!/usr/bin/env python3
"""Time loading photos and mapped files in strida and in its peers, and print the ratios.

    python3 benches/loading.py [--device cuda] [--workers N] [--program FILE]

The peers are PyTorch's DataLoader with torchvision and Pillow, and NumPy's memmap. The files take
about 2.5 GB, in a temporary folder.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np
import torch
from PIL import Image
from torchvision import datasets, transforms

PHOTOS_PER_WORKER = 512


def make_files(folder: Path, photos: int) -> None:
    rng = np.random.default_rng(1)
    for number in range(photos):
        path = folder / "photos" / str(number % 8) / f"{number // 8}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        if number >= 64:
            path.hardlink_to(path.with_stem(str(number // 8 % 8)))
            continue
        # Blurred colours with grain compress about as ImageNet's photos do, to 100 kB.
        coarse = Image.fromarray(rng.integers(0, 256, (24, 32, 3), np.uint8)).resize((500, 375))
        grainy = np.asarray(coarse) + rng.normal(0, 16, (375, 500, 1))
        Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).save(path, quality=90)
    values = rng.random(250_000_000, np.float32)
    np.save(folder / "rows.npy", values.reshape(-1, 250))
    np.save(folder / "frames.npy", values.reshape(-1, 100, 100))


def median(work: Callable[[], object], count: int = 1, repeats: int = 1) -> float:
    seconds = [timeit(work, number=repeats) for _ in range(6)]
    return statistics.median(seconds[1:]) * 1e6 / (count * repeats)


def recipe(folder: Path, device: str, workers: int) -> float:
    steps = [
        transforms.RandomResizedCrop(224),
        transforms.RandomHorizontalFlip(),
        transforms.ToTensor(),
        transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ]
    photos = datasets.ImageFolder(folder / "photos", transforms.Compose(steps))
    is_gpu = device != "cpu"
    loader = torch.utils.data.DataLoader(
        photos, 64, shuffle=True, num_workers=workers, pin_memory=is_gpu, persistent_workers=True
    )

    def epoch() -> None:
        for batch in loader:
            for part in batch:
                part.to(device, non_blocking=True)
        if is_gpu:
            torch.cuda.synchronize()

    return median(epoch, len(photos))


def mapped_epoch(path: Path) -> None:
    x = np.load(path, mmap_mode="r")
    order = np.random.default_rng(7).permutation(len(x))
    for start in range(0, len(x), 256):
        x[order[start : start + 256]]


def time_peers(folder: Path, device: str, workers: int) -> dict[str, float]:
    times = {"recipe": recipe(folder, device, workers)}
    for name in ["rows", "frames"]:
        times[f"mapped_{name}"] = median(partial(mapped_epoch, folder / f"{name}.npy"))
    path, rule = folder / "photos/0/0.jpg", Image.Resampling
    photo = Image.open(path).convert("RGB")
    calls: dict[str, Callable[[], object]] = {
        "decode": lambda: Image.open(path).load(),
        "bilinear": partial(photo.resize, (224, 224), rule.BILINEAR),
        "bilinear_up": partial(photo.resize, (800, 600), rule.BILINEAR),
        "shorter_side": partial(photo.resize, (341, 256), rule.BILINEAR),
        "bicubic": partial(photo.resize, (224, 224), rule.BICUBIC),
        "nearest": partial(photo.resize, (224, 224), rule.NEAREST),
    }
    return times | {name: median(call, repeats=50) for name, call in calls.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--program")
    options = parser.parse_args()

    manifest = str(Path(__file__).parent.parent / "Cargo.toml")
    cargo = ["cargo", "bench", "--manifest-path", manifest, "--features=image", "--bench=loading"]
    command = [options.program] if options.program else [*cargo, "--"]
    with tempfile.TemporaryDirectory() as folder:
        make_files(Path(folder), PHOTOS_PER_WORKER * options.workers)
        command += [options.device, str(options.workers), folder]
        lines = subprocess.check_output(command, text=True).splitlines()
        peers = time_peers(Path(folder), options.device, options.workers)
    print("| row | strida, µs | peer, µs | ratio |\n|---|--:|--:|--:|")
    for name, time in map(str.split, lines):
        ours, theirs = float(time), peers[name]
        print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
