"""What whoever applies an atlas to a cohort should know."""

from contextlib import suppress

from cytolake.atlas.frozen import FrozenAtlas
from cytolake.atlas.scales import is_normalised
from cytolake.cohort import Cohort
from cytolake.cohort.filters import matching
from cytolake.errors import UsageError, counted, some


def cautions(atlas: FrozenAtlas, cohort: Cohort, reference: str | None) -> list[str]:
    """`reference` is the filter that picked the atlas's samples from this cohort, if one did."""
    fitted = atlas.manifest.reference
    found, gates = list(atlas.manifest.cautions), [name for _, name in cohort.narrowed]
    if lacking := [name for name in fitted.within if name not in gates]:
        found.append(f"The atlas was fitted within {some(lacking)}, and this cohort is not.")
    if further := [name for name in gates if name not in fitted.within]:
        found.append(f"This cohort is within {some(further)}, and the atlas's reference was not.")
    if fitted.normalised and not is_normalised(cohort):
        found.append("The atlas's reference was normalised, and this cohort is not.")
    if is_normalised(cohort) and not fitted.normalised:
        found.append("This cohort is normalised, and the atlas's reference was not.")
    if reference and (lapsed := _lapsed(atlas, cohort, reference)):
        found.append(
            f"The atlas still takes the cells of {some(lapsed)} for normal, though the sheet no "
            f"longer passes `{reference}` there. Fit it again with --refit (refit=True)."
        )
    contents = {member.stored.content for member in cohort.members.values()}
    if reference and not cohort.where and (gone := set(fitted.samples) - contents):
        found.append(
            f"The atlas still holds the cells of {counted(len(gone), 'reference sample')} that "
            "this cohort leaves out. To drop them, fit it again with --refit (refit=True)."
        )
    return found


def _lapsed(atlas: FrozenAtlas, cohort: Cohort, reference: str) -> list[str]:
    known = set(atlas.manifest.reference.samples)
    own = [name for name, member in cohort.members.items() if member.stored.content in known]
    passing: set[str] = set()
    with suppress(UsageError):  # The sheet has lost the filter's column.
        passing = set(matching(cohort.samples, reference))
    return [name for name in own if name not in passing]
