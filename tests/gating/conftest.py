import warnings

import pytest

from cytolake.errors import CytolakeWarning


@pytest.fixture(autouse=True)
def _omissions_are_read_from_results():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CytolakeWarning)
        warnings.simplefilter("error", RuntimeWarning)
        yield
