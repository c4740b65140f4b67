"""The report: its figures are the model's, its text stays text, and no model breaks it."""

from html.parser import HTMLParser

import numpy as np
import pytest

from service.harness import LINE, NEAREST, answer

NAUGHTY = "<script>alert(1)</script>"
FORMULA = "$\\nope{$\x01"
X = np.linspace(0, 6, 60)
NO_VALIDATION = {"validation": {"kind": "none"}}


class Page(HTMLParser):
    def __init__(self, api, model):
        super().__init__()
        self.response = api.get(f"/v1/models/{model['id']}/report")
        assert self.response.status_code == 200, self.response.text
        self.tags, self.links, self.texts = [], [], []
        self.feed(self.response.text)
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data)


def test_a_regression_report_shows_the_models_own_figures(api, mass_model):
    page, risk = Page(api, mass_model), mass_model["risk"]
    rmse, error = risk["held_out"]["rmse"], risk["held_out"]["squared_se"]
    assert f"off by {rmse:.4g} ± {error / 2 / rmse:.2g} (RMSE)" in page.text
    assert f"the mean is off by {risk['baseline']['rmse']:.4g}" in page.text
    assert f"n_neighbors = {mass_model['fitted']['n_neighbors']}" in page.text
    importance = answer(api.get(f"/v1/models/{mass_model['id']}/diagnostics"))["importance"]
    listed = page.text.partition("What it relies on")[2]
    places = [listed.index(f" {each['column']} ") for each in importance]
    assert places == sorted(places)
    assert f" {(rmse**2 + importance[0]['increase']) ** 0.5 - rmse:.0f} ± " in listed
    assert "Fitted curve" not in page.text


def test_a_classification_report_shows_the_confusion_matrix(api, species_model):
    page, held_out = Page(api, species_model), species_model["risk"]["held_out"]
    for label, counts in zip(species_model["classes"], held_out["confusion"], strict=True):
        assert " ".join([label, *map(str, counts)]) in page.text
    assert "observed frequency" in page.text


def test_the_page_needs_nothing_from_elsewhere(api, mass_model):
    page = Page(api, mass_model)
    assert page.response.headers["content-type"] == "text/html; charset=utf-8"
    assert "default-src 'none'" in page.response.headers["content-security-policy"]
    assert page.links
    assert all(link.startswith(("#", "data:")) for link in page.links)


def test_a_users_text_stays_text(api):
    table = {NAUGHTY: [FORMULA, NAUGHTY] * 10, "y": [NAUGHTY, FORMULA] * 10}
    method = {"kind": "aggregate", "dictionary": [NEAREST | {"name": NAUGHTY}]}
    page = Page(api, api.fit(table, method))
    assert "script" not in page.tags
    assert NAUGHTY in page.text
    assert "$\\nope{$" in page.text


def test_five_thousand_members_make_a_short_page(api):
    method = {"kind": "aggregate", "dictionary": [{"kind": "halfspaces", "count": 5000}]}
    model = api.fit({"x": X.tolist(), "y": np.sin(X).tolist()}, method, **NO_VALIDATION)
    page = Page(api, model)
    heaviest = max(model["fitted"]["members"], key=lambda member: member["weight"])
    assert (
        f"{heaviest['name']} {heaviest['weight']:.1%} {heaviest['squared'] ** 0.5:.4g}" in page.text
    )
    assert "4,980 others" in page.text
    assert "was not validated" in page.text
    assert len(page.response.content) < 500_000


@pytest.mark.parametrize(
    ("table", "method"),
    [
        (LINE, {"kind": "knn"}),
        ({"x": [1], "y": [2.5]}, {"kind": "kernel"}),
        ({"x": [7] * 12, "y": [2.5] * 12}, {"kind": "partition"}),
        ({"x": [*X[:-1], None], "y": (X * 1e100).tolist()}, {"kind": "kernel", "degree": 1}),
        ({"x": X.tolist(), "y": (X > 3).tolist()}, {"kind": "partition", "cell_width": 0.01}),
        ({"x": [True, False, None] * 20, "y": X.tolist()}, NEAREST),
        ({"x": [f"c{i % 30}" for i in range(60)], "y": [f"k{i // 3}" for i in range(60)]}, NEAREST),
        ({"x": [f"2024-01-{1 + i % 28:02}" for i in range(60)], "y": X.tolist()}, NEAREST),
        ({"x": ["0001-01-01", "9999-12-31"], "y": [0.5, 2.5]}, NEAREST),
        (
            {"x": X.tolist(), "y": X.tolist()},
            {"kind": "aggregate", "dictionary": [{"kind": "columns"}]},
        ),
    ],
)
def test_a_model_of_one_feature_has_a_fitted_curve(api, table, method):
    assert "Fitted curve" in Page(api, api.fit(table, method)).text
