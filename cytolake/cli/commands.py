"""The commands. Each returns its exit status."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from cytolake.cli.options import Ingesting, Running
from cytolake.errors import UsageError
from cytolake.version import __version__

app = App(
    name="cytolake",
    help="A data lake and cohort-scale analysis for flow and mass cytometry.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
)

Source = Annotated[str, Parameter(name="SOURCE")]


@app.command(sort_key=0)
def demo(folder: Path = Path("cytolake-demo"), /, *, running: Running | None = None) -> int:
    """Simulate a multi-site trial as FCS files, then analyze it.

    Args:
        folder: Where to put the files and the study. By default, cytolake-demo.
    """
    from cytolake.simulate import simulate_cohort

    made = simulate_cohort(folder / "simulated")
    ingesting = Ingesting(samples=str(made.sheet))
    return analyze(str(made.fcs), out=folder, ingesting=ingesting, running=running)


@app.command(sort_key=1)
def analyze(
    *sources: Source,
    out: Path,
    panel: str | None = None,
    tubes: str | None = None,
    refit: bool = False,
    ingesting: Ingesting | None = None,
    running: Running | None = None,
) -> int:
    """From files to an explained map of the cohort, choosing settings from the data.

    Args:
        sources: Files, folders, globs, zip archives, s3:// prefixes or URLs.
        out: The study's folder. Run again with the same one to add files.
        panel: A sheet that names each channel's marker.
        tubes: The column that names each file's specimen, to merge its tubes into one sample.
        refit: Choose the settings in the study's pipeline.yaml again.
    """
    if not sources and not (out / "pipeline.yaml").exists():
        raise UsageError("Name the files or folders to analyse: cytolake analyze SOURCE --out DIR")
    from cytolake import pipeline
    from cytolake.cli.display import show_studies

    running, arguments = running or Running(), (ingesting or Ingesting()).arguments()
    with running.started():
        studies = pipeline.analyze(sources, out, panel=panel, tubes=tubes, refit=refit, **arguments)
    return show_studies(studies, as_json=running.json)


@app.command(sort_key=2)
def run(file: Path, /, *, replace: bool = False, running: Running | None = None) -> int:
    """Run a pipeline.yaml. Work that the lake holds already is not repeated.

    Args:
        file: The pipeline.
        replace: Let a changed file take the place of the sample that has its id.
    """
    from cytolake.cli.display import show_studies
    from cytolake.pipeline.running import run_file

    running = running or Running()
    with running.started():
        studies = run_file(file, replace=replace)
    return show_studies(studies, as_json=running.json)


@app.command(sort_key=3)
def inspect(
    *sources: Source,
    panel: str | None = None,
    populations: str | None = None,
    running: Running | None = None,
) -> int:
    """Show the panels, duplicates, compensation, controls and faults of files, from their headers.

    Args:
        sources: Files, folders, globs, zip archives, s3:// prefixes or URLs.
        panel: A sheet that names each channel's marker.
        populations: Join files of one population each into samples: '{sample}_{population}'.
    """
    if not sources:
        raise UsageError("Name the files or folders to inspect: cytolake inspect SOURCE...")
    from cytolake.cli.display import show_inspection
    from cytolake.lake import inspection

    running = running or Running()
    with running.started():
        found = inspection.inspect(sources, panel=panel, populations=populations)
    return show_inspection(found, as_json=running.json)


@app.command(sort_key=4)
def ingest(
    lake: str,
    /,
    *sources: Source,
    ingesting: Ingesting | None = None,
    running: Running | None = None,
) -> int:
    """Add files to a lake or, given none, correct its samples' metadata.

    Args:
        lake: The lake's folder or s3:// prefix. The first ingest creates it.
        sources: Files, folders, globs, zip archives, s3:// prefixes or URLs.
    """
    running, ingesting = running or Running(), ingesting or Ingesting()
    if not (sources or ingesting.samples or ingesting.pattern or ingesting.keyword):
        raise UsageError("Name the files to ingest, or a sheet: cytolake ingest LAKE SOURCE...")
    from cytolake.cli.display import show_ingest
    from cytolake.lake import Lake

    with running.started():
        ingested = Lake(lake).ingest(sources, **ingesting.arguments())
    return show_ingest(ingested, as_json=running.json)
