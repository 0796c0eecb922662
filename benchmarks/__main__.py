"""`python -m benchmarks [NAME...]` prints a Markdown table of ratios to the peers."""

import os
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Row

NAMES = sorted(
    module.name
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name not in ("__main__", "harness")
)


def main(names: list[str]) -> None:
    if unknown := set(names) - set(NAMES):
        raise SystemExit(f"There is no benchmark {unknown.pop()!r}. Choose from {NAMES}.")
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    print("| Work | Peer | Peer's time | Ours | Ratio | Target | Note |\n" + "|---" * 7 + "|")
    for name in names or NAMES:
        for row in import_module(f"benchmarks.{name}").run():
            print(_line(row), flush=True)


def _line(row: Row) -> str:
    times = _duration(row.peer_seconds), _duration(row.our_seconds)
    ratio = _ratio(row.peer_seconds / row.our_seconds)
    cells = row.work, row.peer, *times, ratio, _ratio(row.target) if row.target else "", row.note
    return f"| {' | '.join(cells)} |"


def _ratio(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.3g}x"


def _duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{float(f'{seconds / size:.3g}'):,g} {unit}"
    return f"{seconds * 1e9:.0f} ns"


if __name__ == "__main__":
    main(sys.argv[1:])
