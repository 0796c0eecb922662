"""The lake as users hold it."""

import warnings
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any

import pandas as pd

from cytolake.cohort import Cohort
from cytolake.cohort.assembly import make_cohort
from cytolake.cohort.merging import make_merged_cohort
from cytolake.cohort.selection import Request
from cytolake.errors import CytolakeWarning, InputError, UsageError, counted, some, suggest
from cytolake.formats.locations import Address, absolute, as_addresses
from cytolake.formats.recording import Header
from cytolake.lake.ingest import Ingested, ingest
from cytolake.lake.options import IngestOptions
from cytolake.prepare import Preparation
from cytolake.settings import Design, from_arguments
from cytolake.store.bucket import Bucket
from cytolake.store.catalogue import Catalogue, Snapshot
from cytolake.store.entries import Entry
from cytolake.store.labels import LabelSet, LabelStore
from cytolake.store.pins import Pins

if TYPE_CHECKING:
    import xarray as xr


class Lake:
    """A folder or `s3://` prefix of samples. The first ingest creates it.

    Args:
        address: Where the lake is. S3 settings come from the `AWS_*` environment variables.
        version: Read the lake as it was after that commit. By default, as it is now.

    Example::

        lake = cl.Lake("trial.lake")
        lake.ingest("fcs/", samples="visits.csv")
        cohort = lake.cohort(where="arm == 'treated'")
    """

    def __init__(self, address: Address, version: int | None = None) -> None:
        self.address = absolute(address)
        self._catalogue = Catalogue(Bucket(self.address))
        self._fixed = None if version is None else self._catalogue.read(version)

    def __repr__(self) -> str:
        return f"Lake({self.address!r}{f', version={self.version}' if self._fixed else ''})"

    @property
    def exists(self) -> bool:
        return self._catalogue.exists

    @property
    def version(self) -> int:
        """Each commit raises it by one."""
        return self.snapshot().version

    @property
    def samples(self) -> pd.DataFrame:
        """By id: `events`, the metadata, `source`, `content`, `duplicate_of` and `repairs`."""
        return self.snapshot().samples.copy()

    @property
    def labels(self) -> dict[str, LabelSet]:
        """The label sets by name. `cytolake.label` makes them."""
        return LabelStore(self._catalogue.bucket).all()

    def snapshot(self) -> Snapshot:
        return self._fixed or self._catalogue.read()

    def ingest(
        self,
        sources: Address | Iterable[Address] = (),
        *,
        samples: Address | Iterable[Address] | None = None,
        pattern: str | None = None,
        keywords: Mapping[str, str] | None = None,
        populations: str | None = None,
        replace: bool = False,
        forget: Address | Iterable[Address] = (),
    ) -> Ingested:
        """Add files, and return what was added, skipped and refused. One bad file stops no other.

        Args:
            sources: Files, folders, globs, zip archives, `s3://` prefixes or URLs. With none,
                only the metadata of the lake's samples are corrected, and no event is read.
            samples: The sample sheet: CSV, TSV or XLSX, with one row for each file. Or several.
            pattern: Metadata to take from file names, such as `"{subject}_day{visit}"`.
            keywords: Metadata to take from FCS keywords, such as `{"date": "$DATE"}`.
            populations: Joins files of one population each into labelled samples, by a pattern
                such as `"{sample}_{population}"`.
            replace: Let a changed file take the place of the sample that has its id.
            forget: Sheets that were read earlier, whose columns are to be removed.
        """
        if self._fixed:
            raise UsageError("An old version cannot change. Open the lake without `version`.")
        given = {
            "samples": [absolute(sheet) for sheet in as_addresses(samples)],
            "pattern": pattern,
            "keywords": keywords or {},
            "populations": populations,
        }
        options = from_arguments(IngestOptions, given)
        addresses, gone = as_addresses(sources), [*map(absolute, as_addresses(forget))]
        return ingest(self._catalogue, addresses, options, replace=replace, forget=gone)

    def header(self, sample: str) -> Header:
        """A sample's channels, FCS keywords, spillover matrix and repairs."""
        return self._entry(sample).header

    def read(self, sample: str) -> "xr.DataArray":
        """A sample's events as a lazy (event, channel) array: linear scale, uncompensated."""
        from cytolake.lake.linear import linear_events  # xarray is slow to import

        return linear_events(self._entry(sample), self._catalogue.bucket)

    def cohort(
        self,
        where: str | None = None,
        *,
        population: str | None = None,
        exclude: Iterable[str] = (),
        panel: Address | None = None,
        design: Design | Mapping[str, str | None] | None = None,
        tubes: str | None = None,
        seed: int = 0,
        refit: bool = False,
        **preparation: Any,
    ) -> Cohort:
        """A lazy selection of prepared samples. `cohort.choices` explains its defaults.

        Defaults are fitted once and kept in the lake, so new samples move no earlier result.

        Args:
            where: A filter on `lake.samples`, such as `"arm == 'treated' and age > 40"`.
            population: Narrows every sample to this population of one of the lake's label sets.
            exclude: Ids to leave out.
            panel: A sheet that names each channel's marker.
            design: The `subject`, `visit`, `group` and `batch` columns; by default, guessed.
            tubes: The column that names each file's specimen. A specimen's tubes are merged
                into one sample, imputing the markers that each lacks.
            seed: Seeds every draw, together with each sample's content.
            refit: Fit the defaults again, to the samples that the lake has now.
            **preparation: `markers`, `compensation`, `transform` and the other fields of
                `cytolake.prepare.Preparation`.
        """
        if not isinstance(seed, Integral) or seed < 0:
            raise UsageError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
        request = Request(
            from_arguments(Preparation, preparation),
            panel=panel,
            where=where,
            exclude=[str(name) for name in ([exclude] if isinstance(exclude, str) else exclude)],
            design=from_arguments(Design, design) if isinstance(design, Mapping) else design,
            tubes=tubes,
            seed=int(seed),
        )
        cohort = self.select(request, refit=refit)
        problems = [omission for omission in cohort.omissions if omission.problem]
        if problems and request.preparation.compensation is not None:
            raise InputError(f"{some(o.name for o in problems)}: {problems[0].reason}")
        if population is not None:
            cohort = cohort.within(population)
            problems = [omission for omission in cohort.omissions if omission.problem]
        if surprises := problems or [o for o in cohort.omissions if o.name in cohort.other_panels]:
            message = (
                f"{counted(len(surprises), 'sample')} left out "
                f"({some(o.name for o in surprises)}). {surprises[0].reason}"
            )
            warnings.warn(message, CytolakeWarning, stacklevel=2)
        return cohort

    def select(self, request: Request, *, refit: bool = False) -> Cohort:
        """`cohort`, for callers that report `cohort.omissions` themselves."""
        make = make_cohort if request.tubes is None else make_merged_cohort
        return make(self.snapshot(), request, Pins(self._catalogue.bucket, refit))

    def _entry(self, sample: str) -> Entry:
        entries = self.snapshot().entries
        if sample not in entries:
            raise UsageError(f"The lake has no sample {sample!r}. {suggest(str(sample), entries)}")
        return entries[sample]
