"""Everything that `pipeline.yaml` may say. Docstrings become its comments and its schema."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from cytolake.atlas import Atlas
from cytolake.audit import Audits
from cytolake.batches import Normalisation
from cytolake.formats.locations import absolute
from cytolake.lake.options import IngestOptions
from cytolake.metrics.densitymorph import DensityMorph
from cytolake.metrics.emd import EMD
from cytolake.metrics.ged import GED
from cytolake.metrics.metric import Metric
from cytolake.metrics.population_graphs import GraphSettings
from cytolake.metrics.transport import Sinkhorn, Wasserstein
from cytolake.populations.sets import LabelSettings
from cytolake.prepare import Preparation
from cytolake.quality import QualitySettings
from cytolake.settings import Design, Names, Settings, as_list
from cytolake.stats import Statistics


def _as_mapping(given: object) -> object:
    """A list of names, or a name with nothing after it, asks for the defaults."""
    names = as_list(given)
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return {name: {} for name in names}
    if isinstance(given, dict):
        return {name: {} if settings is None else settings for name, settings in given.items()}
    return given


def _as_asked(given: object) -> object:
    """A bare `normalise:` asks for the defaults, as a bare metric does."""
    word = str(given).casefold()
    if given is None or word in ("true", "yes", "on"):
        return {}
    return None if word in ("false", "no", "off", "none") else given


def _or_a_word(model: Any, word: Any) -> BeforeValidator:
    """Tells the schema of a shorthand that the model itself accepts."""
    return BeforeValidator(lambda given: given, json_schema_input_type=model | word)


class Metrics(Settings):
    densitymorph: DensityMorph | None = None
    """Sensitive to any change of shape, co-expression included."""
    sinkhorn: Sinkhorn | None = None
    """How far cells must move to turn one sample into the other, slightly blurred."""
    emd: EMD | None = None
    """One marker at a time, so it says which marker sets a sample apart."""
    wasserstein: Wasserstein | None = None
    """Sinkhorn without the blur, at about ten times the cost."""
    ged: GED | None = None
    """Graph edit distance: how populations change in size, and in their distances to each other."""

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not self.wanted:
            raise ValueError("name at least one metric")
        return self

    @property
    def wanted(self) -> list[Metric]:
        return [metric for _, metric in self if metric is not None]


class Labels(LabelSettings):
    """One label set: one way of labelling, perhaps within a population of an earlier set."""

    atlas: Atlas | None = None
    """A reference atlas: fitted to some of the samples, trained on their labels, or frozen."""


class Explain(Settings):
    axes: int = Field(default=5, ge=1, le=10)
    """The leading axes of each map that quantities are related to."""
    permutations: int = Field(default=999, ge=19, le=1_000_000)
    """Of subjects, for each component's baseline and p-value."""


class Reason(Settings):
    value: str
    reason: str
    checksum: str
    """Of the setting, or of each marker's entry, as chosen. It shows what has been edited."""


class Record(Settings):
    events: str
    """A checksum of the settings that decide the events which the values were fitted to."""
    sheets: tuple[str, ...] = ()
    """The sample sheets that were read, so that the columns of one that is removed go too."""
    reasons: dict[str, Reason]


class Pipeline(IngestOptions):
    """A cytolake analysis. Relative paths start from this file's folder."""

    title: str | None = None
    """The report's heading. By default, the name of the folder that it is written to."""
    lake: str = "lake"
    """The lake's folder or s3:// prefix. All of its samples are analysed, unless filtered."""
    out: str = "."
    """The folder for report.html and results/."""
    sources: Names = ()
    """Files, folders, globs, zip archives or URLs to ingest first. Known files are skipped."""
    panel: str | None = None
    """A sheet that names each channel's marker."""
    tubes: str | None = None
    """The column that names each file's specimen, whose tubes are merged into one sample."""
    where: str | None = None
    """A filter on the samples, such as "arm == 'treated' and age > 40"."""
    exclude: Names = ()
    """Ids of samples to leave out, such as outliers. The maps are redrawn from stored pairs."""
    seed: NonNegativeInt = 0
    """Seeds every draw, together with each sample's content."""
    design: Design | None = None
    """The sheet's subject, visit, group and batch columns. By default, found by their names."""
    prepare: Preparation = Preparation()
    """How stored values become the events that are analysed."""
    quality: Annotated[QualitySettings, _or_a_word(QualitySettings, Literal["none"])] = (
        QualitySettings()
    )
    """Masks over events, and checks of samples. `none` switches them all off."""
    normalise: Annotated[
        Normalisation | None,
        BeforeValidator(_as_asked, json_schema_input_type=Normalisation | bool | None),
    ] = None
    """Takes the batch effect out of prepared events. Off unless given; `true` is enough."""
    labels: dict[str, Annotated[Labels, _or_a_word(Labels, str)]] = Field(default_factory=dict)
    """Label sets, made in order: column, probabilities, phenotypes, gates, clusters or atlas."""
    population: str | None = None
    """Narrows the whole analysis to one population of those sets, such as live CD45+ cells."""
    metrics: Annotated[
        Metrics, BeforeValidator(_as_mapping, json_schema_input_type=Metrics | list[str])
    ] = Metrics(densitymorph=DensityMorph(), sinkhorn=Sinkhorn(), emd=EMD(), ged=GED())
    """Distances between samples: densitymorph, sinkhorn, emd, wasserstein, ged. Each gets a map."""
    graphs: GraphSettings = GraphSettings()
    """How each subject's course is followed by graph edit distance."""
    thresholds: dict[str, float] = Field(default_factory=dict)
    """Above these, on the prepared scale, an event is positive for a marker."""
    explain: Explain = Explain()
    """How the maps are explained by markers and by the sheet's columns."""
    statistics: Statistics = Statistics()
    """Tests of groups, visits and outcomes, as far as the design allows them."""
    audit: Audits = Audits()
    """How subsamples are audited, and bounded samples and splits to freeze in the lake."""
    chosen: Record | None = None
    """Why cytolake chose the values above. Leave it as it is: it tells those from your edits."""

    def located(self, folder: Path) -> Self:
        """A copy in which every path is absolute, taking relative ones from `folder`."""
        update: dict[str, object] = {
            name: absolute(address, folder)
            for name in ("lake", "out", "panel")
            if (address := getattr(self, name)) is not None
        }
        for name in ("sources", "samples"):
            update[name] = tuple(absolute(address, folder) for address in getattr(self, name))
        update["labels"] = {name: entry.located(str(folder)) for name, entry in self.labels.items()}
        if matrix := self.prepare.matrix_address:
            located = {"compensation": absolute(matrix, folder)}
            update["prepare"] = self.prepare.model_copy(update=located)
        return self.model_copy(update=update)

    def as_data(self) -> dict[str, Any]:
        data = self.model_dump(mode="json", exclude_none=True)
        if self.design:  # A role that is set to null is not guessed.
            data["design"] = self.design.model_dump(exclude_unset=True)
        return data
