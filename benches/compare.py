#!/usr/bin/env python3
"""Time strida and its peers on this machine, one after the other, and print the ratios as a table.

    python3 benches/compare.py [--device cuda] [--peers torch,compile,jax,cupy] [--only add,sum]

A GPU needs PyTorch and the other peers that are named, and `--device cpu` needs NumPy. `--program`
runs a benchmark that is already built, in place of `cargo bench`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
Timings = dict[str, dict[str, float]]


def strida_command(program: str | None) -> list[str]:
    cargo = ["cargo", "bench", "--manifest-path", str(HERE.parent / "Cargo.toml"), "--"]
    return [program] if program else cargo


def timings(command: list[str]) -> tuple[str, Timings]:
    """Runs a benchmark with its progress on standard error, and reads its report."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        subprocess.run([*command, "--json", str(report)], check=True, stdout=sys.stderr)
        results = json.loads(report.read_text())
    return results["device"], results["us"]


def cell(microseconds: float | None) -> str:
    if microseconds is None:
        return ""
    return f"{microseconds:,.0f}" if microseconds >= 100 else f"{microseconds:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--peers", default="torch,compile,jax,cupy")
    parser.add_argument("--only")
    parser.add_argument("--program")
    options = parser.parse_args()

    program = strida_command(options.program)
    only = ["--only", options.only] if options.only else []
    _, ours = timings([*program, "--device", options.device, *only])
    if options.device == "cpu":
        peers, script = ["ndarray", "numpy"], [str(HERE / "numpy_peer.py")]
    else:
        peers, script = options.peers.split(","), [str(HERE / "peers.py"), "--peers", options.peers]
    card, theirs = timings([sys.executable, *script, "--only", ",".join(ours)])

    print(f"Microseconds a call on {card}, with strida on {options.device}.\n")
    print("| workload | strida |", " | ".join(peers), "| strida ÷ fastest |")
    print("|---|" + "--:|" * (len(peers) + 2))
    for name, row in ours.items():
        others = theirs.get(name, {}) | {peer: row[peer] for peer in peers if peer in row}
        cells = [cell(row["strida"]), *(cell(others.get(peer)) for peer in peers)]
        ratio = f"{row['strida'] / min(others.values()):.2f}" if others else ""
        print(f"| {name} |", " | ".join(cells), f"| {ratio} |")


if __name__ == "__main__":
    main()
