#!/usr/bin/env python3
"""Time table readers beside polars, and a table pipeline beside scikit-learn.

    python3 benches/tables.py [--only files,pipeline,memory] [--devices cpu,cuda] [--program PATH]

Needs pandas, pyarrow, scikit-learn, polars for `files`, and 1 GiB of temporary files. `--program`
runs a benchmark that is already built. A time is the median of five runs after one to warm up.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

from preprocess import RNG, WITH_PEAK, build, figures, timed

NUMBERS = [f"x{at}" for at in range(8)]


def houses(rows: int) -> pd.DataFrame:
    """Eight numbers with 5% missing, categories of 5, 20 and 5,000 labels, a time and a price."""
    x = RNG.normal(100, 30, (rows, 8)).round(4)
    x[RNG.random(x.shape) < 0.05] = np.nan
    table = pd.DataFrame(x, columns=NUMBERS)
    for name, count in (("colour", 5), ("city", 20), ("street", 5000)):
        table[name] = np.array([f"{name}{at}" for at in range(count)])[RNG.integers(0, count, rows)]
    seconds = RNG.integers(10**9, 2 * 10**9, rows).astype("datetime64[s]")
    return table.assign(sold=seconds, price=RNG.lognormal(5, 1, rows).round(2))


def save(table: pd.DataFrame, path: Path, quoting: str = "none") -> Path:
    options = pyarrow.csv.WriteOptions(quoting_style=quoting)
    pyarrow.csv.write_csv(pa.Table.from_pandas(table), path, options)
    return path


def row(name: str, ours: float, theirs: float) -> None:
    print(f"| {name} | {ours * 1e3:,.4g} | {theirs * 1e3:,.4g} | {theirs / ours:.2f} |", flush=True)


def time_files(program: str, folder: Path) -> None:
    import polars as pl

    floats = pd.DataFrame(RNG.normal(size=(520_000, 20))).add_prefix("x")
    integers = pd.DataFrame(RNG.integers(0, 10**5, (1_700_000, 20))).add_prefix("x")
    mixed, path = houses(1_750_000), folder / "table"
    tables = {"floats": floats, "integers": integers, "mixed": mixed, "mixed, quoted": mixed}
    for name, table in tables.items():
        save(table, path, "needed" if "quoted" in name else "none")
        label = f"CSV of {name}, {path.stat().st_size / 1e6:.0f} MB"
        row(label, figures(program, "csv", path)[0], timed(lambda: pl.read_csv(path))[0])

    def to_matrix() -> np.ndarray:
        numbers = pl.read_parquet(path).select(pl.selectors.numeric())
        return numbers.cast(pl.Float32).to_numpy(order="c")

    for name, table in {"floats": floats, "f32": floats.astype("float32"), "mixed": mixed}.items():
        for writer in ("pyarrow", "polars"):
            if writer == "pyarrow":
                table.to_parquet(path)
            else:
                pl.DataFrame(table).write_parquet(path)
            label = f"Parquet of {name} by {writer}, to a matrix"
            row(label, figures(program, "parquet", path)[0], timed(to_matrix)[0])


def time_pipeline(program: str, folder: Path, devices: list[str]) -> None:
    table, result = houses(2_000_000), folder / "x.npy"
    path = save(table, folder / "houses.csv")
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), NUMBERS),
        (OneHotEncoder(sparse_output=False, dtype=np.float32), ["colour", "city"]),
        (TargetEncoder(target_type="continuous", cv=KFold(5)), ["street"]),
    )
    table[NUMBERS] = table[NUMBERS].astype("float32")
    theirs, expected = timed(lambda: steps.fit_transform(table, table["price"]))
    for device in devices:
        [ours] = figures(program, "mixed", device, path, result)
        np.testing.assert_allclose(np.load(result)[::7], expected[::7], rtol=1e-4, atol=1e-4)
        row(f"mixed pipeline on {device}", ours, theirs)
    one = table[:1]
    theirs = timed(lambda: [steps.transform(one) for _ in range(50)])[0] / 50
    row("one row through that pipeline", figures(program, "serve", path)[0], theirs)


def measure_memory(program: str, folder: Path) -> None:
    print("\n| `fit_chunks` | file, MiB | peak memory, MiB |\n|---|--:|--:|")
    for rows in (400_000, 4_000_000):
        table = houses(rows)
        path = save(table.assign(id="u" + table.index.astype(str)), folder / "houses.csv")
        _, peak = figures(sys.executable, "-S", "-c", WITH_PEAK, program, "chunks", path)
        print(f"| {rows:,} rows | {path.stat().st_size >> 20} | {peak / 1024:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="files,pipeline,memory")
    parser.add_argument("--devices", default="cpu")
    parser.add_argument("--program")
    options = parser.parse_args()
    program = options.program or build("tables", "--features", "parquet")
    print("| workload | strida, ms | polars or scikit-learn, ms | times as fast |")
    print("|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        if "files" in options.only:
            time_files(program, Path(name))
        if "pipeline" in options.only:
            time_pipeline(program, Path(name), options.devices.split(","))
        if "memory" in options.only:
            measure_memory(program, Path(name))


if __name__ == "__main__":
    main()
