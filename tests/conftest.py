import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.trials import Command

pytest_plugins = ["tests.servers"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real public data, which is not part of the repository."""
    if "CYTOLAKE_TEST_DATA" not in os.environ:
        pytest.skip("needs real data: set CYTOLAKE_TEST_DATA to its folder")
    return Path(os.environ["CYTOLAKE_TEST_DATA"]).resolve()


@pytest.fixture
def cytolake(capsys):
    return Command(capsys)
