from dataclasses import replace
from itertools import combinations

import pytest
from ruamel.yaml import YAML

from cytolake.errors import StorageError
from cytolake.notes import Omission
from cytolake.report import findings, write_report
from tests.report.studies import simulated_study

HOSTILE = '</script><b id=injected>"\'\\"+a.b[0] {{7*7}} <!-- 数据 '


def test_the_colouring_changes_offline_and_without_errors(read, study):
    reader = read(study)
    by_arm = reader.colours()
    reader.choose("colour", label="site")
    by_site = reader.colours()
    assert len(set(by_arm)) == len(set(zip(by_arm, study.samples["arm"], strict=True))) == 2
    assert len(set(by_site)) == len(set(zip(by_site, study.samples["site"], strict=True))) == 3
    reader.choose("colour", label="age")
    assert len(reader.colours()) == 60  # Samples without an age stay on the map.
    reader.try_every_option()
    assert "Marker-wise EMD" in reader.page.inner_text("#map")


def test_the_page_opens_with_the_findings_and_then_the_problems(read, study):
    page = read(study).page
    shown = [" ".join(text.split()) for text in page.locator(".findings li").all_inner_texts()]
    assert shown == findings(study)
    assert page.locator("h2").all_inner_texts()[:2] == [
        "What was found",
        "What was left out or altered",
    ]
    assert "torn.fcs" in page.locator("#omitted details").first.inner_text()


def test_a_dot_shows_its_details_and_a_figure_can_be_saved(read, study):
    reader = read(study)
    reader.dots.last.hover()
    tooltip = reader.page.inner_text("#vg-tooltip-element")
    assert "P019_2" in tooltip
    assert "week 12" in tooltip
    with reader.page.expect_download() as saved:
        reader.page.click("#map button[value=svg]:visible")
    assert "treated (30)" in saved.value.path().read_text()


def test_a_metric_that_lacks_samples_keeps_the_colours_of_the_rest(read, study):
    maps = study.maps | {"emd": study.maps["emd"].isel(sample=slice(3, None))}
    reader = read(replace(study, maps=maps))
    everyone = reader.colours()
    reader.choose("metric", value="emd")
    assert reader.colours() == everyone[3:]


def test_no_two_labels_of_arrows_overlap(read):
    reader = read(simulated_study(markers=14))
    for kind in ["U1", "U3", "covariate"]:
        reader.choose("kind", value=kind)
        labels = reader.page.locator("#explained svg:visible .role-mark text")
        boxes = labels.evaluate_all("all => all.map(text => text.getBoundingClientRect())")
        assert len(boxes) >= 3
        for a, b in combinations(boxes, 2):
            beside = a["right"] <= b["left"] or b["right"] <= a["left"]
            assert beside or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


def test_hostile_names_stay_text(read):
    study = simulated_study(30, 3, name=lambda name: HOSTILE + name)
    awkward = {"image": "picture.png", "title": "Dr", "__proto__": "constructor"}
    reader = read(replace(study, samples=study.samples.assign(**awkward)))
    page = reader.page
    assert page.inner_text("h1") == f"{HOSTILE}Simulated trial"
    reader.choose("colour", label=f"{HOSTILE}arm")
    assert len(set(reader.colours())) == 2
    reader.dots.last.hover()
    assert f"{HOSTILE}P009_2" in page.inner_text("#vg-tooltip-element")
    assert "picture.png" in page.inner_text("#vg-tooltip-element")
    reader.try_every_option()
    reader.choose("colour", label="__proto__")
    assert "constructor (30)" in page.locator("#map svg:visible").text_content()
    assert page.locator("#injected").count() == 0
    excluded = YAML(typ="safe").load(page.inner_text("#outliers pre"))
    assert excluded == {"exclude": [f"{HOSTILE}P999_0", f"{HOSTILE}P009_2"]}


@pytest.mark.parametrize(
    ("n", "markers", "sheet"), [(1, 3, True), (2, 3, True), (4, 3, True), (9, 1, False)]
)
def test_tiny_studies_get_a_sensible_page(read, n, markers, sheet):
    reader = read(simulated_study(n, markers, sheet=sheet))
    reader.try_every_option()
    assert reader.dots.count() == (n if n > 1 else 0)
    assert not {"nan", "nan%", "None", "<NA>"} & set(reader.page.inner_text("main").split())


def test_a_large_study_gives_a_small_page(read, tmp_path):
    reader = read(simulated_study(2_000, 50, permutations=19))
    reader.choose("colour", label="patient")
    assert reader.dots.count() == 2_000
    assert (tmp_path / "report.html").stat().st_size < 25e6


def test_an_unwritable_path_is_named(study, tmp_path):
    with pytest.raises(StorageError, match="absent"):
        write_report(study, tmp_path / "absent" / "report.html")


def test_settings_in_a_message_are_set_as_code(read, study):
    omission = Omission("channel", "FSC-A", "Name it in `markers` <b>to use it</b>.")
    page = read(replace(study, omissions=[omission])).page
    assert page.inner_text("#omitted summary code") == "markers"
    assert "<b>to use it</b>" in page.inner_text("#omitted summary")
