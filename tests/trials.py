"""Small simulated cohorts as files, and the command line as a function."""

import json

import numpy as np

from cytolake.cli.entry import status_of
from cytolake.formats.fcs import write_fcs
from cytolake.formats.recording import Channel

MARKERS = ("CD3", "CD4", "CD8")


def events_of(number, events=400, markers=MARKERS):
    """Two populations on a transformed scale, whose shares and places depend on the number."""
    rng = np.random.default_rng(number)
    bright = rng.random(events) < 0.3 + 0.4 * (number % 2)
    values = rng.normal(1, 0.3, (events, len(markers))) + 2.5 * bright[:, None]
    values[:, 0] += 0.03 * number
    return values.astype(np.float32)


def write_sample(path, values, markers=MARKERS, **details):
    path.parent.mkdir(parents=True, exist_ok=True)
    channels = [Channel(f"FL{n}-A", marker) for n, marker in enumerate(markers, 1)]
    write_fcs(path, values, channels, **details)
    return path


def write_trial(folder, numbers, events=400, markers=MARKERS):
    """`s00.fcs`, `s01.fcs` and so on."""
    numbers = range(numbers) if isinstance(numbers, int) else numbers
    for number in numbers:
        write_sample(folder / f"s{number:02}.fcs", events_of(number, events, markers), markers)
    return folder


def write_sheet(path, numbers):
    rows = [f"s{n:02}.fcs,P{n // 2},{n % 2},{'AB'[n // 2 % 2]},{30 + n // 2}" for n in numbers]
    path.write_text("\n".join(["file,subject,visit,arm,age", *rows]))
    return path


class Command:
    """Runs `cytolake` in this process, and keeps what it printed."""

    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, *arguments):
        status = status_of([str(argument) for argument in arguments])
        self.out, self.err = self.capsys.readouterr()
        assert "Traceback" not in self.err, self.err
        return status

    def json(self, *arguments):
        status = self(*arguments, "--json")
        outcome = json.loads(self.out)
        assert outcome["status"] == status
        return outcome
