"""What people call the columns of their tables, in plain spelling and best first."""

import re
import unicodedata
from collections.abc import Iterable


def plain(text: str) -> str:
    """Lower-case letters and digits alone: `Patient ID` and `patient_id` are `patientid`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def words(text: str) -> list[str]:
    """The lower-case words and numbers of `visitDate_2` or `FMO-CD4`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def headed(columns: Iterable[str], headings: Iterable[str]) -> list[str]:
    """The columns that have one of these plain headings, in the order of the headings."""
    spelled = [(plain(column), column) for column in columns]
    return [column for heading in headings for found, column in spelled if found == heading]


def _spellings(stems: str, endings: str = "") -> tuple[str, ...]:
    return tuple(stem + ending for stem in stems.split() for ending in ["", *endings.split()])


_NUMBERED = "id no nr num number code name"

FILE = (*_spellings("file fcsfile fcs", "name names path s"), "path", "fil", "fileid")
SAMPLE_ID = ("sampleid", "sample", "samplename")
NAME = (*SAMPLE_ID, "id", "name")
WELL = ("well", "wellid", "dataset", "part")

SUBJECT = (
    *_spellings("subject patient participant donor individual animal mouse volunteer", _NUMBERED),
    *_spellings("usubjid subjid subj pid ptid patid proband paciente person personid caseid"),
)
VISIT = (
    *_spellings("visit timepoint avisit", _NUMBERED + " day week label"),
    *_spellings("studyday day week month cycle hour", "s"),
    *_spellings("tp dpi time"),
)
VISIT_DATE = _spellings("visitdate sampledate samplingdate collectiondate drawdate date")
GROUP = (
    *_spellings("arm treatmentarm studyarm group treatmentgroup studygroup", _NUMBERED),
    *_spellings("condition treatment trt stimulation stim stimulus diagnosis disease genotype"),
    *_spellings("diseasestatus status cohort response responder outcome relapse"),
)
BATCH = (
    *_spellings("batch site studysite hospital centre center lab laboratory", _NUMBERED),
    *_spellings("institution instrument cytometer run plate experiment", _NUMBERED),
    *_spellings("acquisitiondate rundate"),
)

CHANNEL = (
    *_spellings("fcscolname channel detector parameter", "name s"),
    *_spellings("pnn alias spelling synonym from old oldname original colname column"),
    *_spellings("metal isotope fluorochrome fluorophore fluor dye name"),
)
MARKER = (
    *_spellings("marker antigen target", "name s"),
    *_spellings("pns antibody canonical standard to new newname desc description label stain"),
)
USE = _spellings("use used include included keep analyse analyze useforanalysis")
EXCLUDE = _spellings("exclude excluded ignore skip drop")
MARKER_CLASS = ("markerclass", "class", "markertype")

LABEL = _spellings("label population celltype cluster class gate", "s name")
