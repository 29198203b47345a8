#!/usr/bin/env python3
"""Time preprocessing beside scikit-learn, and measure the memory of chunked fits.

    python3 benches/preprocess.py [--devices cpu,cuda] [--program PATH]

Needs scikit-learn, pandas and 1 GiB of temporary files. `--program` runs a benchmark that is
already built, in place of `cargo bench`. A time is the median of five runs after one to warm up.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

Array = Any
RNG = np.random.default_rng(0)
# A child's peak counts that of the process that starts it, so a small one stands between.
WITH_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def build(name: str, *flags: str) -> str:
    manifest = str(Path(__file__).parent.parent / "Cargo.toml")
    command = ["cargo", "bench", "--manifest-path", manifest, "--bench", name, "--no-run", *flags]
    lines = subprocess.check_output([*command, "--message-format", "json"]).splitlines()
    return next(str(path) for line in lines if (path := json.loads(line).get("executable")))


def figures(*command: str | Path) -> list[float]:
    return [float(line) for line in subprocess.check_output(command).split()]


def timed(work: Callable[[], Array]) -> tuple[float, Array]:
    result = work()
    return statistics.median(timeit.repeat(work, number=1, repeat=5)), result


def table(rows: int) -> Array:
    """32 correlated columns, whose principal components are well apart."""
    mixing = np.linalg.qr(RNG.normal(size=(32, 32)))[0] * 0.8 ** np.arange(32)
    return RNG.standard_normal((rows, 32), "float32") @ mixing.T.astype("float32")


def row(name: str, ours: float, theirs: float) -> None:
    print(f"| {name} | {ours * 1e3:,.1f} | {theirs * 1e3:,.0f} | {theirs / ours:.1f} |", flush=True)


def time_pipeline(program: str, folder: Path, devices: list[str]) -> None:
    x = table(1 << 21)
    x[RNG.random(x.shape, "float32") < 0.05] = np.nan
    np.save(folder / "x.npy", x)
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), PCA(8))
    theirs, expected = timed(lambda: pipeline.fit_transform(x))
    for device in devices:
        [ours] = figures(program, "pipeline", device, folder / "x.npy", folder / "z.npy")
        np.testing.assert_allclose(np.load(folder / "z.npy"), expected, atol=0.02)
        row(f"impute, standardise and PCA on {device}", ours, theirs)


def measure_memory(program: str, folder: Path) -> None:
    x = table(1 << 17)
    text = pd.DataFrame(x).to_csv(index=False, header=False)
    print("\n| chunked fit | file, MiB | peak memory, MiB |\n|---|--:|--:|")
    for path in (folder / "fit.npy", folder / "fit.csv"):
        for copies in (1, 10):
            if path.suffix == ".npy":
                np.save(path, np.tile(x, (copies, 1)))
            else:
                path.write_text(text * copies)
            variance, peak = figures(sys.executable, "-S", "-c", WITH_PEAK, program, "fit", path)
            np.testing.assert_allclose(variance, PCA(1).fit(x).explained_variance_[0], rtol=1e-3)
            print(f"| {path.suffix} | {path.stat().st_size >> 20} | {peak / 1024:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", default="cpu")
    parser.add_argument("--program")
    options = parser.parse_args()
    program = options.program or build("preprocess")
    print("| workload | strida, ms | scikit-learn, ms | times as fast |")
    print("|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        time_pipeline(program, Path(name), options.devices.split(","))
        measure_memory(program, Path(name))


if __name__ == "__main__":
    main()
