import pandas as pd
import pytest

from cytolake.cohort.filters import matching
from cytolake.errors import UsageError

TABLE = pd.DataFrame(
    {"arm": ["A", "B", None, "a&b"], "age": [30, 50, 70, None], "day of visit": [0, 7, 7, 0]},
    index=pd.Index(list("wxyz"), name="sample"),
)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("arm == 'A'", "w"),
        ("arm != 'A'", "xz"),
        ("not arm == 'A'", "xz"),
        ("arm == 'a&b'", "z"),
        ("arm is None", "y"),
        ("40 < age <= 70", "xy"),
        ("age > 40 & arm == 'B' | sample == 'w'", "wx"),
        ("`day of visit` in [7] and sample not in ('x',)", "y"),
    ],
)
def test_filters(where, expected):
    assert "".join(matching(TABLE, where)) == expected


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("Arm == 'A'", "Did you mean 'arm'"),
        ("arm == A", "Text goes in quotes"),
        ("age == '30'", "holds numbers"),
        ("arm = 'A'", "Cannot read"),
        ("print('run') == 1", "Cannot read"),
        ("arm.upper() == 'A'", "Cannot read"),
        ("(" * 5_000 + "age > 1" + ")" * 5_000, "Cannot read"),
    ],
    ids=lambda text: text[:20],
)
def test_other_text_is_refused_and_never_run(where, message, capsys):
    with pytest.raises(UsageError, match=message):
        matching(TABLE, where)
    assert capsys.readouterr().out == ""
