"""The pipeline's block and the report's section, on the simulated trial."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform

import cytolake as cl
from cytolake import stats
from cytolake.populations.table import population_table
from cytolake.report import comparisons, page
from cytolake.report.claims import claims
from cytolake.report.figures.outcomes import roc_curves, survival_curves
from cytolake.report.figures.style import as_chart
from cytolake.simulate import simulate_cohort
from tests.report.studies import simulated_study
from tests.stats.nulls import ROLES, Scenario

DESIGN = stats.Design(**ROLES)


def study_tables(scenario, seed=0):
    rng = np.random.default_rng(seed)
    sheet = scenario.sheet(rng)
    sheet = sheet.set_axis(pd.Index([f"s{i}" for i in sheet.index], name="sample"))
    index = pd.MultiIndex.from_product([sheet.index, ["<b>T", "B"]], names=["sample", "population"])
    table = pd.DataFrame(rng.lognormal(size=(len(index), 2)), index, ["percent", "median CD3"])
    d = pd.DataFrame(squareform(pdist(table.unstack())), sheet.index, sheet.index)
    people = sheet["subject"].to_numpy()
    lives = {"OS_months": rng.exponential(9, len(people))[people], "OS event": people % 3 // 2}
    return sheet.assign(relapse=people % 2, **lives), table, {"emd": d}


def section(results, distances):
    study = dataclasses.replace(simulated_study(3), distances=distances)
    if (context := comparisons.context(study, results)) is not None:
        return page._templates().get_template("comparisons.html").render(context, study=study)
    return ""


@pytest.mark.filterwarnings("ignore:No test for")
def test_the_demo_tells_what_was_planted_and_no_more(tmp_path):
    trial, lake = simulate_cohort(tmp_path, events=4_000), cl.Lake(tmp_path / "lake")
    lake.ingest(trial.fcs, samples=trial.sheet)
    cohort = lake.cohort()
    table = population_table(cohort)
    results = stats.run_statistics(cohort, table, {"emd": cl.distances(cohort, "emd")})
    gained = (
        table["percent"].unstack().pipe(lambda t: t.loc["S001_week12"] - t.loc["S001_baseline"])
    )
    said = {found.headline: found.detail for found in claims(results)}
    rose = f"The share of {gained.idxmax()} cells rose more in the "
    planted = said.pop(f"{rose}“responder” group than in the “non-responder” group.")
    assert "6 against 12 subjects" in planted and "but not for arm" in planted
    assert "18 subjects" in said.pop("How whole samples change over time differs by arm.")
    assert "Populations at baseline were not found to predict response." in said
    assert all("found to" in line or gained.idxmax() in line for line in said)

    direct = stats.compare_changes(cohort)
    same = results.comparisons.query("family == 'Changes by arm: frequencies'")
    np.testing.assert_allclose(direct["q"], same["q"])


def test_outcomes_are_recognised_and_every_table_and_figure_is_made():
    sheet, table, distances = study_tables(Scenario())
    results = stats.run_statistics(sheet, table, distances, design=DESIGN)
    assert [choice.value for choice in results.choices] == ["relapse", "OS_months", "OS event"]
    tables = {name: pa.Table.from_pandas(found) for name, found in results.tables().items()}
    assert set(tables) == {
        *("comparisons", "intervals", "permanova", "survival", "survival_curves"),
        *("classifiers", "predictions"),
    }
    html = section(results, distances)
    assert html.count('class="figure"') == 4 and "&lt;b&gt;T" in html and "<b>T" not in html
    for draw, found in ((survival_curves, results.survival), (roc_curves, results.classification)):
        assert json.dumps(as_chart(draw)(found).to_dict(), allow_nan=False)


def test_a_confounded_trial_gets_a_caution_and_no_p_value():
    sheet, table, distances = study_tables(Scenario())
    asked = stats.Statistics(classifiers=())
    results = stats.run_statistics(
        sheet.assign(site=sheet["arm"]), table, distances, asked, design=DESIGN
    )
    assert not results.comparisons.query("column == 'arm' and comparison != 'visits'")["p"].count()
    assert results.permanova.dropna(subset="p")["term"].tolist() == ["visit"]
    assert any(f.caution and "arm is confounded with site" in f.detail for f in claims(results))


_DAMAGE = [
    lambda s: s,
    lambda s: s.assign(arm="treated"),
    lambda s: s.assign(arm=None),
    lambda s: s.assign(arm=s.index),
    lambda s: s.assign(arm=s["visit"] % 2),
    lambda s: s.assign(arm=(s["visit"] + s["subject"]) % 2),
    lambda s: s.assign(relapse=s["relapse"].where(s["visit"] == 2)),
    lambda s: s.assign(site=s.index),
    lambda s: s.assign(site=s["visit"]),
    lambda s: s.assign(visit=np.arange(len(s))),
    lambda s: s.assign(visit=s["visit"].where(s["subject"] % 2 == 0)),
    lambda s: s.assign(subject=s.index),
    lambda s: s.assign(subject="one"),
    lambda s: s.assign(OS_months=0.0),
]


@settings(max_examples=12)
@given(
    st.sampled_from([(1, 0), (1, 2), (3, 3), (6, 7)]),
    st.sampled_from([0, 0.9]),
    st.sampled_from(_DAMAGE),
    st.sets(st.sampled_from(list(ROLES)), max_size=3),
)
def test_no_design_makes_the_run_or_its_section_fail(sizes, dropout, damage, unnamed):
    sheet, table, distances = study_tables(Scenario(*sizes, dropout=dropout))
    design = stats.Design(**{role: name for role, name in ROLES.items() if role not in unnamed})
    asked = stats.Statistics(permutations=19, classifiers=["threshold"])
    results = stats.run_statistics(damage(sheet), table, distances, asked, design=design)
    said = " ".join(found.headline + found.detail for found in claims(results))
    assert said or len(results.not_tested)
    assert "nan" not in said and "None”" not in said and ">nan" not in section(results, distances)
    assert all(len(pa.Table.from_pandas(found)) for found in results.tables().values())
