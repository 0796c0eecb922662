import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import chi2_contingency
from skbio import DistanceMatrix
from skbio.stats.distance import permanova

import cytolake as cl
from cytolake.batches import diagnose, diagnosis, explaining, normalise
from cytolake.batches.confounding import confounding
from cytolake.batches.distributions import Distributions
from cytolake.cohort.arrays import as_cohort
from cytolake.metrics.emd import EMD
from cytolake.report import batches as section
from cytolake.report.figures.batches import distributions_chart, shares_chart
from cytolake.report.page import _templates
from cytolake.settings import Design
from tests.batches.sites import Study, cells, values


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trial")
    files = cl.simulate.simulate_cohort(folder, events=3000)
    lake = cl.Lake(folder / "lake")
    lake.ingest(files.fcs, samples=files.sheet)
    return lake.cohort(), files


def between(cohort, column):
    """PERMANOVA's sum of squares between the levels of a column."""
    squares = cl.distances(cohort, "emd")["distance"].values ** 2
    groups = cohort.samples.groupby(column).indices.values()
    within = sum(squares[np.ix_(rows, rows)].sum() / len(rows) for rows in groups)
    return (squares.sum() / len(squares) - within) / 2


def page(cohort, found):
    study = SimpleNamespace(markers=cohort.markers)
    context = section.context(study, found)
    text = _templates().get_template("batches.html").render(context, study=study)
    return text, [finding.headline for finding in section.findings(study, found)]


def test_the_demos_batch_effect_goes_and_its_planted_effect_stays(trial):
    cohort, files = trial
    done = normalise(cohort)
    assert between(done, "site") < 0.2 * between(cohort, "site")

    def activated(cohort, name):
        events = pd.DataFrame(values(cohort, name), columns=cohort.markers)
        return (events[["CD8", "CD38", "HLA-DR"]] > 0.5).all(axis=1).mean()

    planted = pd.read_csv(files.truth / "planted.csv").dropna(subset="added_activated_share")
    names = planted["file"].str.removesuffix(".fcs")
    before, after = (
        np.polyfit(planted["added_activated_share"], [activated(c, n) for n in names], 1)[0]
        for c in (cohort, done)
    )
    assert before > 0.7 and after == pytest.approx(before, rel=0.05)

    found = diagnose(done)
    site = found.distances[found.distances["factor"] == "site"].set_index("stage")
    assert site["p"][diagnosis.BEFORE] < 0.01 < 0.2 < site["p"][diagnosis.AS_ANALYSED]
    text, headlines = page(done, found)
    assert "This study is normalised" in text
    assert headlines[0] == "No effect of site was found after normalisation."
    assert next(section.findings(None, found)).tested
    assert len(found.tables()["normalisation"]) == 3 * len(cohort.markers)
    for chart in (shares_chart, distributions_chart):
        json.dumps(chart(found).to_dict(validate=False), allow_nan=False)


def test_factors_come_from_the_sheet_and_from_keywords(trial):
    cohort, _ = trial
    found = diagnose(cohort)
    site, date = found.factors
    assert (site.name, site.same_as, date.origin) == ("site", ("instrument",), "$DATE")
    assert found.distances.iloc[0][["unit", "subjects"]].tolist() == ["between subjects", 18]
    assert set(found.confounding["verdict"]) == {"balanced"}
    assert page(cohort, found)[1][0] == "There is a batch effect of site."
    bare = replace(cohort, samples=cohort.samples.drop(columns="site"))
    bare = diagnose(replace(bare, design=cohort.design.model_copy(update={"batch": None})))
    assert bare.factors[0].origin == "$CYT and $CYTSN"
    assert bare.distances["r2"][0] == pytest.approx(found.distances["r2"][0])


def test_a_large_cohort_is_judged_on_whole_subjects(trial, monkeypatch):
    monkeypatch.setattr(explaining, "MOST_SAMPLES", 45)
    found = diagnose(trial[0], cl.distances(trial[0], "emd"))
    assert found.distances.iloc[0][["samples", "subjects"]].tolist() == [45, 15]
    assert found.choices[0].value == "45 of 54 samples"


def test_shares_agree_with_scikit_bio(tmp_path):
    cohort = Study(tmp_path).site("A", 4, 0).site("B", 5, 0).site("C", 3, 0).cohort()
    found, sites = diagnose(cohort), cohort.samples["site"].tolist()

    def share(matrix):
        f = permanova(DistanceMatrix(matrix), sites, permutations=0)["test statistic"]
        return 1 / (1 + (len(sites) - 3) / (2 * f))

    matrix = cl.distances(cohort, "emd")["distance"].values
    assert found.distances["r2"][0] == pytest.approx(share(matrix))
    assert found.distances.loc[0, ["neighbours", "neighbours_chance"]].tolist() == [
        1,
        pytest.approx(38 / 132),
    ]
    edges = Distributions.of(cohort, list(cohort.members), EMD().fitted(cohort)[0]).edges
    for at, r2 in enumerate(found.markers["r2"]):
        below = [(values(cohort, n)[:, at, None] <= edges[at]).mean(axis=0) for n in cohort.members]
        assert r2 == pytest.approx(share(cdist(below, below)), abs=0.002)


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [([[10, 10], [11, 9]], "balanced"), ([[17, 3], [4, 16]], "uneven"),
     ([[10, 0], [0, 10]], "confounded"), ([[9, 9, 0], [0, 0, 9]], "confounded")],
)  # fmt: skip
def test_confounding_counts_subjects_and_agrees_with_chi_squared(counts, verdict):
    rows = [cell for cell, count in np.ndenumerate(counts) for _ in range(count)]
    table = pd.DataFrame(rows, columns=["site", "arm"]).reset_index()
    visits = pd.concat([table] * 3, ignore_index=True)
    found = confounding(visits["index"], visits["arm"], visits["site"])
    assert (found["verdict"], found["subjects"]) == (verdict, len(rows))
    plain = chi2_contingency(counts, correction=False).pvalue
    assert np.log(found["p"]) == pytest.approx(np.log(plain), rel=0.06)


def test_a_confounded_study_is_told_so_and_users_text_stays_text(tmp_path):
    study = Study(tmp_path).site("A", 4, 0).site("B", 0, 4)
    for row in study.rows.values():
        row["site"] = f"</script><b>{row['site']}"
    cohort = study.cohort()
    found = diagnose(cohort)
    assert "cannot be told apart from arm" in found.distances["note"][0]
    text, headlines = page(cohort, found)
    assert headlines[0] == "Differences by arm cannot be told from differences by site."
    assert "<b>" not in text


@pytest.mark.parametrize(
    "sites", [["a", "A", "B", "B"], ["A", "B", "C", "D"], ["A", "B", None, None]]
)
def test_a_sheet_that_cannot_be_tested_gives_a_note(tmp_path, sites):
    study = Study(tmp_path)
    for n, site in enumerate(sites):
        study.add(f"s{n}", cells(n, "A"), site=site)
    cohort = study.cohort(design=Design(batch="site"))
    found = diagnose(cohort)
    assert found.distances["p"].isna().all() and found.distances["note"][0]
    text, headlines = page(cohort, found)
    assert "not tested" in text and not headlines


def test_without_batches_there_is_nothing_to_show():
    found = diagnose(as_cohort({name: cells(seed, "A") for seed, name in enumerate("ab")}))
    assert not found.tables() and section.context(None, found) is None


def test_the_hospitals_of_the_leukaemia_cohort(data, tmp_path):
    files, lake = data / "cohorts" / "leukaemia", cl.Lake(tmp_path / "lake")
    lake.ingest(sorted((files / "fcs").iterdir())[::2], samples=files / "Annotation.xlsx")
    after, before = diagnose(normalise(lake.cohort())).distances.itertuples()
    assert before.p < 0.01 and before.neighbours > 1.4 * before.neighbours_chance
    assert after.r2 < 0.5 * before.r2 and after.neighbours < before.neighbours - 0.1


def test_a_mass_cytometers_counts_stay_within_their_range(data, tmp_path):
    lake = cl.Lake(tmp_path / "lake")
    lake.ingest(data / "cohorts" / "bcrxl" / "fcs", pattern="PBMC8_30min_{subject}_{arm}")
    cohort = lake.cohort()
    runs = np.where(cohort.samples["subject"] < "patient5", "first", "second")
    cohort = replace(cohort, samples=cohort.samples.assign(run=runs))
    done = normalise(cohort, batch="run")
    before, after = (np.concatenate([values(c, n) for n in c.members]) for c in (cohort, done))
    assert (after >= before.min(axis=0)).all() and (after <= before.max(axis=0)).all()
    b_cells = (before[:, cohort.markers.index("CD20")] > 2) & (
        before[:, cohort.markers.index("CD3")] < 1
    )
    arm = np.repeat(cohort.samples["arm"].to_numpy(), cohort.samples["events"])[b_cells]
    ps6 = pd.Series(after[b_cells, cohort.markers.index("pS6")]).groupby(arm).median()
    assert ps6["BCR-XL"] > 3.3 and ps6["Reference"] < 0.9
