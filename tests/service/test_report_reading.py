"""The report as a person reads it: what it says first, and how it looks on a phone."""

import html
import re
import shutil
import zipfile

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import voisin
from onnx_files import export
from service.stored_folders import STORED
from voisin_service.report import render_report
from voisin_service.report.canvas import labels

QUESTION = "Customer satisfaction survey, question {}: how would you rate the service overall"
RANDOM = np.random.default_rng(0)
X, Z, NOISE = RANDOM.normal(size=(3, 400))
KNN = {"kind": "knn", "n_neighbors": 15, "scaling": "standard"}
HOLDOUT = {"kind": "holdout"}


def fit(table, method=KNN, **fields):
    return voisin.plan(voisin.Recipe.parse({"target": "y", "method": method} | fields), table).run()


def text_of(model):
    body = render_report(model, "title", "id").partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


@pytest.fixture(scope="module")
def rare():
    return fit({"x": X, "z": Z, "y": np.where(X + NOISE / 2 > 1.6, "bad", "good")})


@pytest.fixture(scope="module")
def forecasts():
    y = 1e7 * (5 + X)
    table = {QUESTION.format(1): y + 1e6 * Z, QUESTION.format(2): y + 1e6 * NOISE, "y": y}
    return fit(table, {"kind": "aggregate", "dictionary": [{"kind": "columns"}]})


def test_a_rare_class_leads_with_ranking(rare):
    text, risk = text_of(rare), rare.risk_report().held_out
    verdict = text.partition("How accurate")[0]
    assert "“bad” is rare" in verdict
    assert f"AUC of {risk.auc:.3f} ± " in verdict
    assert f"is {risk.average_precision:.3f} ± " in verdict
    assert "wrong" not in verdict
    assert "Precision against recall" in text
    assert "grouped by the probability of “bad”" in text


def test_fewer_errors_are_never_called_no_better_than_a_constant():
    classes = np.digitize(X + NOISE / 3, np.quantile(X, np.arange(1, 8) / 8))
    model = fit({"x": X, "y": [f"c{c}" for c in classes]}, KNN | {"n_neighbors": 1})
    risk = model.risk_report()
    assert risk.held_out.squared > risk.baseline.squared
    assert risk.held_out.zero_one < risk.baseline.zero_one - 0.2
    assert "chooses classes better than a constant" in text_of(model)
    assert "no better" not in text_of(model)
    assert text_of(fit({"x": X, "y": NOISE})).count("no better than a constant") == 1


def test_members_are_in_the_tables_unit_and_none_is_called_idle(forecasts):
    text = text_of(forecasts)
    for member in forecasts.fitted_.members:
        assert f"{member.name} {member.weight:.1%} {member.squared**0.5:,.0f}" in text
    assert "All 2 have a weight" in text
    assert "never evaluated" not in text
    assert "c₀" not in text.partition("Technical details")[0]


def test_new_identifiers_have_a_risk_of_their_own():
    patients = np.arange(400) // 10
    model = fit({"x": X, "patient_id": patients, "y": X + 3 * Z[patients]}, {"kind": "kernel"})
    verdict = text_of(model).partition("How accurate")[0]
    assert f"new patient_id, expect {model.risk_report().new_groups.rmse:.4g} ± " in verdict


def test_the_rule_select_and_the_best_single_member_are_told_apart(forecasts):
    text, risk = text_of(forecasts), forecasts.risk_report()
    for rival, row, compared in [
        (risk.best_single, f"{risk.best_single.member}, in hindsight", "the best single member"),
        (risk.best_member, "each fit's training rows", "picking one member in advance"),
        (risk.mean_of_members, "with equal weights", "the mean of the members"),
    ]:
        change = risk.held_out.rmse / rival.rmse - 1
        side = "lower" if change < 0 else "higher"
        assert f"{row} {rival.rmse:,.0f} ± " in text
        assert f"{abs(change):.1%} {side} than that of {compared}" in text


def test_dates_text_and_vectors():
    days, tone = np.datetime64("2024-01-01") + np.arange(400), np.where(X > 0, "fine", "poor")
    columns = {
        "day": (days, "calendar"),
        "note": ([f"a {word} stay in room {i} of the inn" for i, word in enumerate(tone)], "words"),
        "embedding": (np.column_stack([X, Z, NOISE]).tolist(), "vector"),
    }
    for name, (values, use) in columns.items():
        y = 3.0 * (np.arange(400) % 7 == 0) + (X > 0) + NOISE / 9
        model = fit({name: values, "y": y}, {"kind": "knn"}, features=[name], validation=HOLDOUT)
        text, later = text_of(model), model.risk_report().later
        assert re.search(rf"{name} \([a-z, ]*{use}", text)
        assert ("Fitted curve" in text) == (name == "day")
        assert name != "day" or f"For a future day, expect {later.rmse:.4g}" in text


def test_a_local_methods_curve_has_a_band_and_an_aggregates_has_none():
    table, linear = {"x": X, "y": np.sin(X) + NOISE / 4}, [{"kind": "linear"}]
    assert "The band is a 95% interval" in text_of(fit(table))
    text = text_of(fit(table, {"kind": "aggregate", "dictionary": linear}))
    assert "Fitted curve" in text
    assert "The band" not in text


@pytest.mark.parametrize("cuts", [None, [0], [-1, 1]])
def test_the_leading_columns_have_their_effects(cuts):
    day, levels = np.arange(400), np.arange(400) % 20
    y = 3 * X + 2 * (Z > 0) + (levels - 10) / 5 + (day - 200) / 100
    table = {"x": X, "flag": Z > 0, "town": [f"t{i}" for i in levels], "flat": np.ones(400)}
    table["day"] = np.datetime64("2024-01-01") + day
    table["y"] = y if cuts is None else [f"c{i}" for i in np.digitize(y, cuts)]
    method = {"kind": "aggregate", "dictionary": [{"kind": "linear"}]}
    page = render_report(fit(table, method, validation=HOLDOUT), "title", "id")
    drawn = re.findall("<h3>(.*)</h3>", page.partition("What the leading columns do")[2])
    assert (drawn[0], set(drawn)) == ("x", {"x", "flag", "town", "day"})


def test_a_models_warnings_are_shown():
    model = fit({"x": [999999999, *X[1:]], "y": X}, {"kind": "knn"})
    assert model.description_.warnings
    assert all(warning.detail in text_of(model) for warning in model.description_.warnings)


@pytest.mark.parametrize(
    "table",
    [
        {"a": X > 0, "b": np.where(Z > 0, "up", "down"), "y": X},
        {"a": X, "b": np.ones(400), "y": np.digitize(X, np.arange(-2, 2, 0.4)).astype(str)},
        {"a": np.datetime64("2024-01-01") + np.arange(400), "b": [None, *Z[1:]], "y": X > 0},
    ],
)
def test_two_features_have_a_surface(table):
    task = "regression" if table["y"].dtype == float else "classification"
    assert "Fitted surface" in text_of(fit(table, task=task))


def test_an_onnx_model_says_that_its_accuracy_is_unknown():
    file = export("pipeline", "species")
    text = text_of(voisin.from_onnx(file.data, **file.names))
    assert "accuracy is not known" in text
    assert "island (category)" in text


@pytest.mark.parametrize("archive", sorted(STORED.glob("*.zip")), ids=lambda path: path.stem)
def test_every_model_of_an_earlier_version_has_a_report(archive):
    with zipfile.ZipFile(archive) as folder:
        files = [name for name in folder.namelist() if name.endswith(".safetensors")]
        assert files
        for name in files:
            model = voisin.loads(folder.read(name))
            is_onnx = model.fitted_.kind == "onnx"
            assert ("imported as ONNX" if is_onnx else "How accurate it is") in text_of(model)


def test_shortened_names_stay_distinct():
    names = [*map(QUESTION.format, (1, 2, 12)), "short", "a" * 60, "a" * 61, "b\x01", "b\x02"]
    short = labels(names)
    assert len(set(short)) == len(names)
    assert max(map(len, short)) <= 32
    assert "n 12" in short[2]


MEASURE = """() => {
    document.querySelector("details").open = true;
    const edges = e => e.getBoundingClientRect();
    const shown = name => [...document.querySelectorAll(name)].filter(e => edges(e).width);
    const texts = shown("svg text"), zoom = e => e.ownerSVGElement.getScreenCTM().a;
    return {
        width: document.documentElement.scrollWidth,
        font: Math.min(...texts.map(e => parseFloat(getComputedStyle(e).fontSize) * zoom(e))),
        cut: [
            ...shown("td").filter(e => e.scrollWidth > e.clientWidth + 1),
            ...texts.filter(e => edges(e).right > edges(e.ownerSVGElement).right + 2),
            ...texts.filter(e => edges(e).left < edges(e.ownerSVGElement).left - 2),
        ].map(e => e.textContent),
        questions: texts.map(e => e.textContent).filter(text => text.startsWith("Cust")),
    };
}"""


def test_nothing_is_tiny_or_cut_off_at_either_width(rare, forecasts):
    curve = fit({QUESTION.format(1): X * 1e5, "y": np.sin(X)}, {"kind": "kernel"})
    pages = [render_report(model, "n" * 64, "id") for model in (rare, curve, forecasts)]
    with sync_playwright() as playwright:
        arguments = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=arguments
        )
        for width in (390, 1280):
            page = browser.new_page(viewport={"width": width, "height": 800})
            for text in pages:
                page.set_content(text)
                seen = page.evaluate(MEASURE)
                assert (seen["width"], seen["cut"]) == (width, [])
                assert seen["font"] >= 11
            assert len(set(seen["questions"])) == 2
