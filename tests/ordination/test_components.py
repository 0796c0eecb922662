import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import LeaveOneGroupOut

from cytolake.errors import InputError, UsageError
from cytolake.ordination import components, pcoa
from cytolake.settings import Design
from tests.ordination.geometry import distances

AXES = ["LSC1", "LSC2", "LSC3", "LSC4", "LSC5"]


def mapped(n, seed=0):
    """A map, its leading coordinates, and a generator for more."""
    rng = np.random.default_rng(seed)
    space = pcoa(distances(rng.normal(size=(n, 6)) * [6, 5, 4, 3, 2, 1]))
    return space, space["coordinates"].values[:, :5], rng


def explained(space, columns, *, kind="covariate", subject=None, **options):
    ids = space["sample"].values
    table = pd.concat({kind: pd.DataFrame(columns).set_axis(ids)}, axis=1)
    subjects = None if subject is None else pd.Series(subject, ids)
    return components(space, table, subjects=subjects, **options)


def test_direction_and_strength_are_those_of_scikit_learns_pls():
    space, x, rng = mapped(40)
    u = x @ [1, -1, 0, 2, 0] + 5 * rng.normal(size=40)
    u[:3] = np.nan
    subject = np.arange(40) % 10
    row = explained(space, {"u": u}, subject=subject).iloc[0]
    x, u, subject = x[3:], u[3:], subject[3:]
    pls = PLSRegression(1, scale=False).fit(x, u)
    weights = pls.x_weights_[:, 0] * np.sign(pls.y_loadings_.item())
    np.testing.assert_allclose(row[AXES].astype(float), weights)
    assert row["r2"] == pytest.approx(pls.score(x, u))
    assert (row["samples"], row["subjects"]) == (37, 10)
    errors = np.zeros(2)
    for train, test in LeaveOneGroupOut().split(x, u, subject):
        guesses = pls.fit(x[train], u[train]).predict(x[test]), u[train].mean()
        errors += [((u[test] - guess) ** 2).sum() for guess in guesses]
    assert row["r2_cv"] == pytest.approx(1 - errors[0] / errors[1])


def test_the_chance_level_is_that_of_plainly_shuffled_subjects():
    space, x, rng = mapped(45)
    subject = np.sort(np.r_[np.arange(15), rng.integers(0, 15, 30)])
    values = rng.normal(size=15)

    def r2(u):
        return np.corrcoef(x @ (x.T @ u), u)[0, 1] ** 2

    expected = np.mean([r2(rng.permutation(values)[subject]) for _ in range(2_000)])
    found = explained(space, {"u": values[subject]}, subject=subject)
    assert found["r2_permuted"].item() == pytest.approx(expected, rel=0.1)


def test_a_category_gets_centroids_and_the_variance_between_them():
    space, x, _ = mapped(60)
    site = np.array(["c", "a", "b"])[np.digitize(x[:, 1], [-2, 2])]
    table = explained(space, {"site": site})
    centroids = pd.DataFrame(x).groupby(site).mean()
    whole, levels = table.iloc[0], table.iloc[1:]
    assert list(levels["level"]) == ["a", "b", "c"]
    np.testing.assert_allclose(levels[AXES], centroids)
    assert whole["r2"] == pytest.approx((centroids.loc[site].to_numpy() ** 2).sum() / (x**2).sum())
    assert whole["r2_permuted"] == pytest.approx(2 / 59, rel=0.1)
    assert 0 < whole["r2_cv"] < whole["r2"]
    assert whole["p"] == 0.001


def repeated_measures(rng, visits):
    """A map on which subjects differ and wander, and quantities that have nothing to do with it."""
    subject = np.repeat(np.arange(len(visits)), visits)

    def wander(*shape):
        return pd.DataFrame(rng.normal(size=(len(subject), *shape))).groupby(subject).cumsum()

    points = 2 * rng.normal(size=(len(visits), 6))[subject] + wander(6).to_numpy()
    visit = pd.Series(subject).groupby(subject).cumcount().to_numpy()
    columns = {
        "age": rng.normal(size=len(visits))[subject],
        "arm": rng.permutation(np.arange(len(visits)) % 2)[subject].astype(str),
        "followed longest": (visits == visits.max())[subject],
        "visit number": visit,
        "visit name": visit.astype(str),
        "wandering value": wander()[0].to_numpy(),
        "skewed value": np.exp(rng.normal(size=len(visits))[subject] + rng.normal(size=len(visit))),
    }
    return pcoa(distances(points)), columns, subject


@pytest.mark.parametrize(
    "visits",
    [np.tile([1, 2, 3, 6], 5), np.r_[np.full(20, 1), np.full(4, 8)], np.full(8, 3)],
    ids=["unequal", "a few followed long", "few subjects"],
)
def test_false_alarms_keep_to_their_rate_under_repeated_measures(visits):
    rng = np.random.default_rng(0)
    tables = []
    for seed in range(80):
        space, columns, subject = repeated_measures(rng, visits)
        tables.append(explained(space, columns, subject=subject, permutations=99, seed=seed))
    tests = pd.concat(tables).dropna(subset="p")
    alarms = tests["p"] <= 0.05
    assert 0.02 < alarms.mean() < 0.075
    assert alarms.groupby(tests["quantity"]).mean().max() < 0.14


def test_effects_within_and_between_subjects_are_found():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(24), np.tile([2, 3, 5], 8))
    visit = pd.Series(subject).groupby(subject).cumcount().to_numpy()
    points = rng.normal(size=(24, 6))[subject] + 0.3 * rng.normal(size=(len(subject), 6))
    points[:, 0] += 0.7 * visit
    points[:, 1] += 3 * (subject % 2)
    columns = {"visit": visit, "arm": (subject % 2).astype(str)}
    assert explained(pcoa(distances(points)), columns, subject=subject)["q"].max() < 0.01


def test_q_values_are_corrected_within_each_kind():
    space, x, rng = mapped(30)
    ids = space["sample"].values
    kinds = {"U1": x + rng.normal(size=x.shape), "covariate": rng.normal(size=(30, 8))}
    table = pd.concat({kind: pd.DataFrame(u, ids) for kind, u in kinds.items()}, axis=1)
    for _, rows in components(space, table).groupby("kind"):
        np.testing.assert_allclose(rows["q"], false_discovery_control(rows["p"]))


def test_names_and_order_change_no_bit():
    rng = np.random.default_rng(0)
    points, order, subject = rng.normal(size=(30, 6)), rng.permutation(30), np.arange(30) // 3
    table = pd.DataFrame({"u": rng.normal(size=30), "site": rng.choice(list("abc"), 30)})
    first = explained(pcoa(distances(points)), table, subject=subject)
    second = explained(pcoa(distances(points[order])), table.iloc[order], subject=-subject[order])
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_identifiers_constants_and_empty_columns_get_no_component():
    space, _, rng = mapped(30)
    subject = np.arange(30) // 3
    columns = {
        "file": [f"{at}.fcs" for at in range(30)],
        "row": np.arange(30),
        "SampleID": rng.permutation(1_000)[:30],
        "initials": np.array(list("abcdefghij"))[subject],
        "patient number": subject + 101,
        "constant": np.full(30, 0.1),
        "empty": np.full(30, np.nan),
        "empty text": [None] * 30,
        "age": rng.permutation(60)[subject],
        "lipid": rng.normal(size=30),
        "drawn": pd.to_datetime("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 30), "D"),
        "count": pd.array([None, *rng.integers(0, 9, 29)], dtype="Int64"),
    }
    found = explained(space, columns, subject=subject)
    assert list(found["quantity"]) == ["age", "lipid", "drawn", "count"]


@pytest.mark.parametrize(("n", "axes", "tested"), [(4, 1, False), (6, 1, True), (10, 3, True)])
def test_few_samples_are_fitted_on_few_axes(n, axes, tested):
    space, _, rng = mapped(n)
    found = explained(space, rng.normal(size=(n, 50)), kind="U1")
    assert set(found["axes"]) == {axes}
    assert found["r2"].mean() < 0.5
    assert set(found["p"].notna()) == {tested}


def test_three_samples_get_an_empty_table():
    assert explained(mapped(3)[0], {"u": [1.0, 2, 4]}).empty


def test_pairs_that_point_one_way_form_a_module_and_exclusive_pairs_are_not_plotted():
    space, x, rng = mapped(80)
    signals = {"a": x[:, 1], "b": x[:, 1], "c": x[:, 0], "d": x[:, 0], "e": x[:, 0]}
    signals |= {"opposite": -x[:, 0], "noise": 0, "exclusive": x[:, 0] - 50}
    columns = {name: signal + rng.normal(size=80) for name, signal in signals.items()}
    found = explained(space, columns, kind="U3").set_index("quantity")
    assert found["module"].dropna().to_dict() == {"a": 2, "b": 2, "c": 1, "d": 1, "e": 1}
    assert list(found.index[~found["plotted"]]) == ["exclusive"]


def test_a_table_that_is_not_indexed_by_sample_is_refused():
    with pytest.raises(InputError, match="Index them by sample id"):
        components(mapped(5)[0], pd.DataFrame({"u": range(5)}))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_columns_unit_changes_nothing(unit):
    space, x, rng = mapped(30)
    values = x[:, 0] + 9 * rng.normal(size=30)
    expected = explained(space, {"dose": values})
    pd.testing.assert_frame_equal(explained(space, {"dose": values * unit}), expected)


@pytest.mark.parametrize("dtype", ["int64", "float64", "Int64"])
def test_sites_coded_as_numbers_are_categories(dtype):
    site = pd.Series(np.arange(30) % 3 + 1)
    points = np.random.default_rng(0).normal(size=(30, 6)) + 9 * (site == 2).to_numpy()[:, None]
    space = pcoa(distances(points))
    found = explained(space, {"site": site.astype(dtype)}, design=Design(batch="site"))
    pd.testing.assert_frame_equal(found, explained(space, {"site": site.astype(str)}))
    assert found["r2"][0] > 0.9 and found["p"][0] == 0.001


def test_distances_are_not_a_map():
    with pytest.raises(UsageError, match="pcoa"):
        explained(distances(np.eye(4)), {"age": range(4)})
