"""Making and finding atlases without labelling anything."""

from os import PathLike, fspath
from typing import Any

from cytolake.atlas.files import from_bytes, kept, read_file
from cytolake.atlas.frozen import FrozenAtlas
from cytolake.atlas.labeller import Atlas
from cytolake.cohort import Cohort
from cytolake.cohort.arrays import as_cohort
from cytolake.errors import UsageError
from cytolake.settings import from_arguments
from cytolake.store.atlases import AtlasStore
from cytolake.store.labels import LabelStore


def fit(cohort: Cohort, **settings: Any) -> FrozenAtlas:
    """Fit an atlas, or find it in the lake if it was fitted before.

    Args:
        cohort: The reference samples, unless `reference` picks some of them.
        **settings: The fields of `Atlas`.

    Example::

        atlas = cl.atlas.fit(lake.cohort(where="group == 'healthy'"), freeze_as="marrow")
        cl.label(lake.cohort(), cl.atlas.Atlas(frozen="marrow"))
    """
    cohort = as_cohort(cohort).unprojected
    return from_arguments(Atlas, settings).settled(cohort)[0].atlas(cohort)


def load(source: Cohort | str | PathLike[str], name: str | None = None) -> FrozenAtlas:
    """The atlas in a file or, given a cohort, the one of its lake with this name.

    The name is one given as `freeze_as`, or else that of a label set that an atlas made.
    """
    if isinstance(source, str | PathLike) and name is None:
        return from_bytes(read_file(source), fspath(source))
    if not isinstance(source, Cohort) or name is None:
        raise UsageError("Give the path of an atlas's file, or else a cohort and an atlas's name.")
    names, labels = AtlasStore(source.bucket).names, LabelStore(source.bucket).find(name)
    if labels and Atlas.kind in labels.method and not names.find(name):
        return kept(source.bucket, labels.method["model"])
    return kept(source.bucket, names.get(name).content)
