"""The spillover matrix that the user gave each sample, in the sheet or for the whole cohort."""

from functools import cache

from cytolake.cohort.selection import sheet_column
from cytolake.errors import InputError, UsageError
from cytolake.formats.matrices import read_spillover
from cytolake.prepare import Preparation
from cytolake.prepare.compensation import Matrix
from cytolake.store.catalogue import Snapshot


class UserMatrices:
    """Called with a sample's id. Each file is read once, when a sample first needs it."""

    def __init__(self, snapshot: Snapshot, preparation: Preparation) -> None:
        self._entries, self._for_all = snapshot.entries, preparation.matrix_address
        self._in_sheet = sheet_column(snapshot.samples, "compensation")
        self._read = cache(read_spillover)

    def __call__(self, name: str) -> Matrix | None:
        """The sample's row of the sheet wins over the setting for the whole cohort."""
        own = self._in_sheet.get(name)
        match own and own.casefold():
            case "file":
                return "file"
            case "none":
                return "none"
            case "if-present":
                return "file" if self._entries[name].header.spillover else "none"
        address = own or self._for_all
        try:
            return self._read(address) if address else None
        except (InputError, UsageError) as error:
            if not own:
                raise
            raise InputError(
                f"The sample sheet gives {name} the compensation {own!r}. That column takes "
                f"`file` (the file's own matrix), `none`, or the address of a matrix. {error}"
            ) from error
