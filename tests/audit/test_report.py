import pytest
import vl_convert

from cytolake import audit
from cytolake.errors import UsageError
from cytolake.report import audit as section
from cytolake.report.figures.audit import errors_chart, scores_chart
from cytolake.report.page import _templates
from tests.audit.lakes import add_samples, new_lake

SETTINGS = {"bounded": {"<b>": {"budget": 400}}, "splits": {"s": {"subject": "sample", "folds": 2}}}


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return new_lake(tmp_path_factory.mktemp("report"))


def page(results):
    return _templates().get_template("audit.html").render(section.context(None, results))


def test_a_study_says_what_it_audited(lake):
    results = audit.audit_study(lake.cohort(), audit.Audits(**SETTINGS), {"A": 2_000, "B": 9_999})
    assert not results.omissions and set(results.tables()) == {"subsamples", "faults", "splits"}
    drawn, bounded = section.findings(None, results)
    assert "drawn for A" in drawn.detail and not drawn.caution
    assert bounded.headline == "The bounded sample <b> is fair, but small."
    text = page(results)
    assert "No cells were set aside for B" in text and "&lt;b&gt;" in text and "<b>" not in text
    for chart in (scores_chart, errors_chart):
        assert "<svg" in vl_convert.vegalite_to_svg(chart(results.bounded[0]).to_dict())


def test_a_failed_audit_is_a_problem(lake):
    table = audit.draw(lake.cohort(), "fair", budget=900).read("s01")
    audit.adopt(lake.cohort(), "lost", {"s01": table[table["class"] != "2"]}, budget=900)
    settings = audit.Audits(bounded={"lost": {"budget": 900}})
    results = audit.audit_study(lake.cohort(), settings, {})
    assert [(o.name, o.problem) for o in results.omissions] == [("s01", True)]
    [finding] = section.findings(None, results)
    assert finding.caution and "Class 2 has 0 events" in finding.detail
    assert "lost class" in page(results)


def test_frozen_objects_outlast_new_samples_and_refuse_new_settings(tmp_path):
    lake = new_lake(tmp_path)
    first = audit.audit_study(lake.cohort(), audit.Audits(**SETTINGS), {})
    add_samples(lake, tmp_path / "later", [7])
    second = audit.audit_study(lake.cohort(), audit.Audits(**SETTINGS), {})
    assert second.bounded == first.bounded and "without s07" in second.choices[0].value
    with pytest.raises(UsageError, match="frozen in the lake"):
        audit.audit_study(lake.cohort(), audit.Audits(bounded={"<b>": {"budget": 5}}), {})
