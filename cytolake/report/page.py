"""The report: one HTML file that needs nothing else."""

import functools
import json
import re
from contextlib import suppress
from importlib import metadata, resources
from os import PathLike
from pathlib import Path
from tempfile import NamedTemporaryFile

import jinja2
from markupsafe import Markup, escape

from cytolake.errors import StorageError, counted, some
from cytolake.report import wording
from cytolake.report.sections import SECTIONS
from cytolake.report.study import Study
from cytolake.report.summary import subject_count


def write_report(study: Study, path: str | PathLike[str]) -> None:
    """Write the study as a self-contained page, which works offline."""
    page = render(study)
    try:
        Path(path).write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror}. Choose a folder that you can write to."
        ) from error


def render(study: Study) -> str:
    """The text of the page."""
    templates = _templates()
    sections = [
        (section, templates.get_template(f"{section.name}.html").render(context, study=study))
        for section in SECTIONS
        if (context := section.context(study)) is not None
    ]
    assets = resources.files(__package__) / "templates"
    return templates.get_template("page.html").render(
        study=study,
        subjects=subject_count(study),
        sections=sections,
        style=(assets / "page.css").read_text("utf-8"),
        script=(assets / "page.js").read_text("utf-8"),
        vega=_vega(),
    )


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.globals |= {"METRICS": wording.METRICS, "KINDS": wording.KINDS}
    templates.filters |= {
        "counted": counted,
        "some": some,
        "figures": wording.figures,
        "percent": wording.percent,
        "metric_name": wording.metric_name,
        "quoted": functools.partial(json.dumps, ensure_ascii=False),
        "thousands": "{:,}".format,
        "with_code": _with_code,
    }
    return templates


def _with_code(message: str) -> Markup:
    """A message whose `settings` are set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


def _vega() -> str:
    """Vega's script. Bundling it takes a second, so it is kept with the bytecode."""
    kept = (
        Path(__file__).parent / "__pycache__" / f"vega-{metadata.version('vl-convert-python')}.js"
    )
    with suppress(OSError):
        return kept.read_text("utf-8")
    import vl_convert

    script = vl_convert.javascript_bundle("Object.assign(window, { vegaEmbed });")
    with suppress(OSError):  # A read-only installation only loses the second.
        kept.parent.mkdir(exist_ok=True)
        with NamedTemporaryFile(dir=kept.parent, delete=False) as partial:
            partial.write(script.encode())
        Path(partial.name).replace(kept)
    return script
