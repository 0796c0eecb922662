"""Parsing, and the exit status."""

import json
import os
import sys
import traceback
from collections.abc import Sequence

from cyclopts import CycloptsError

from cytolake.cli import audits  # noqa: F401 (registers its commands)
from cytolake.cli.commands import app
from cytolake.errors import CytolakeError, UsageError

WRONG_CALL, UNFINISHED = 2, 3


def main() -> None:
    # Dask provides the parallelism; a library's own threads would only compete with it.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    sys.exit(status_of(sys.argv[1:]))


def status_of(arguments: Sequence[str]) -> int:
    """Run a command: 0 for success, 1 for a problem found, 2 for a wrong call, 3 if unfinished."""
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        return int(command(*bound.args, **bound.kwargs) or 0)
    except CycloptsError as error:
        message, status = f"{error} See `cytolake --help`.", WRONG_CALL
    except UsageError as error:
        message, status = str(error), WRONG_CALL
    except CytolakeError as error:
        message, status = str(error), UNFINISHED
    except OSError as error:
        message, status = f"{error}. Check the path, its permissions and free space.", UNFINISHED
    except KeyboardInterrupt:
        message, status = "Stopped. Finished work is stored: run again to resume.", UNFINISHED
    except Exception as error:
        traceback.print_exc()
        message, status = f"This is a fault in cytolake; please report it: {error!r}", UNFINISHED
    print(f"Error: {message}", file=sys.stderr)
    if "--json" in arguments:
        print(json.dumps({"status": status, "error": message}))
    return status
