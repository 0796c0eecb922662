"""Small headers and probes for the tests of preparation."""

import numpy as np

from cytolake.formats.readers import open_recordings
from cytolake.formats.recording import Channel, Header, Spillover
from cytolake.formats.sources import find_sources
from cytolake.prepare import Preparation, Probe, choose_markers, make_recipe, resolve


def channels(*names):
    """Channels from `name` or `name=marker`."""
    parts = (name.partition("=") for name in names)
    return tuple(Channel(name, marker or None, range=262144) for name, _, marker in parts)


def header(*names, spillover=None):
    return Header(channels(*names), None, spillover)


def matrix(dyes, values, detectors=None):
    rows = tuple(map(tuple, np.asarray(values, dtype=float).tolist()))
    return Spillover(tuple(dyes), tuple(detectors or dyes), rows, "the test's matrix")


def untransformed(*markers, compensation="file"):
    return Preparation(markers=markers, compensation=compensation, transform="none")


def intensities(columns, rows=1000, seed=0):
    """Simulated raw values: noise around zero, and a bright population."""
    rng = np.random.default_rng(seed)
    bright = rng.lognormal(9, 0.7, (rows, columns)) * (rng.random((rows, columns)) < 0.4)
    return bright + rng.normal(0, 100, (rows, columns))


def read(path):
    """The first sample in a file, whole."""
    recording = open_recordings(find_sources([path])[0][0])[0]
    stored = np.concatenate(list(recording.chunks(100_000)))
    return Probe(recording.header, stored)


def settle(probes, **settings):
    """The resolved preparation and its choices, as a cohort would get them."""
    given = Preparation(**settings)
    preparation, choices = choose_markers({str(i): p.header for i, p in enumerate(probes)}, given)
    preparation, more = resolve(preparation, probes, drop_constant=given.markers is None)
    return preparation, choices + more


def prepared(probe, preparation):
    """Each prepared column by its name."""
    recipe = make_recipe(probe.header, preparation, probe.matrix)
    return dict(zip(recipe.columns, recipe.apply(probe.stored).T, strict=True))


def reason_for(setting, choices):
    return " ".join(choice.reason for choice in choices if choice.setting == f"prepare.{setting}")
