import pandas as pd
import pytest

from cytolake.atlas import Atlas
from cytolake.atlas.naming import name_by_rules
from cytolake.errors import UsageError
from cytolake.settings import from_arguments

MEANS = pd.DataFrame({"CD19": [0.9, 0.1, 0.85, 0.2], "CD45": [0.5, 0.1, 0.95, 0.9]})


@pytest.mark.parametrize(
    ("rules", "names", "caution"),
    [
        ({"B": "high cd19", "E": "Lowest CD45", "T": "rest"}, "B E B T", None),
        ({"T": "rest", "B": "CD19>.5 and CD45 < 0.6"}, "B T T T", None),
        ({"E": "low CD19 and lowest CD45"}, "c_1 E c_3 c_4", None),
        (dict.fromkeys("abcd", "rising CD45"), "b a d c", None),
        ({"c 2": "highest CD45"}, "c_1 unnamed_c_2 c_2 c_4", "write `high CD45`"),
        ({"B": "highest CD19", "T": "rest"}, "B T T T", "write `high CD19`"),
        ({"E": "lowest CD45", "X": "lowest CD19"}, "c_1 E c_3 c_4", "'E' and 'X' claim the same"),
        (dict.fromkeys("abc", "falling CD45"), "b c a a", "4 clusters met 3 ranked names"),
        (dict.fromkeys("abcde", "falling CD45"), "c d a b", "No cluster is left for 'e'"),
        ({"all": "CD45 > 0", "a": "falling CD19"}, "all all all all", "left for 'a'"),
    ],
)
def test_rules_name_any_number_of_clusters(rules, names, caution):
    found, cautions = name_by_rules(MEANS, rules, "c")
    assert [name.replace(" ", "_") for name in found] == names.split()
    assert caution in " ".join(cautions) if caution else not cautions


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"levels": [{"names": {"B": "brightest CD19"}}]}, "cannot read the rule"),
        ({"levels": [{"names": {"a": "rest", "b": "rest"}}]}, "only one population"),
        ({"levels": [{"n_neighbors": 5}]}, "Did you mean 'neighbours'"),
        ({"levels": [{}, {}]}, "its own population"),
        ({"levels": [{"within": "B"}]}, "its own population"),
        ({"frozen": "a", "reference": "age > 3"}, "only one of"),
        ({"labels": "gates", "levels": [{"names": {"a": "rest"}}]}, "come from `labels`"),
        ({"populations": ["B"]}, "give that too"),
    ],
)
def test_wrong_settings_are_explained(settings, message):
    with pytest.raises(UsageError, match=message):
        from_arguments(Atlas, settings)
