"""Forecasts that are missing in some rows, and the simple rules that an aggregate is set beside."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import voisin

NAMES = ["good", "fair", "poor"]


def forecasts(n=400, missing=0.3):
    random = np.random.default_rng(0)
    y = random.normal(size=n) * 5
    F = y[:, None] + random.normal(size=(n, 3)) * [1, 1.5, 4]
    F[:, :2][random.random((n, 2)) < missing] = np.nan
    return pl.DataFrame(F, NAMES, nan_to_null=True), y


def scaled_up(F, weights):
    return np.nan_to_num(F) @ weights / (~np.isnan(F) @ weights)


def test_the_others_weights_are_scaled_up_and_none_on_a_grid_do_better():
    frame, y = forecasts()
    model, F = voisin.AggregateRegressor([{"kind": "columns"}]).fit(frame, y), frame.to_numpy()
    assert_allclose(model.predict(frame), scaled_up(F, model.weights_))
    assert model.fitted_.objective == pytest.approx(np.mean((model.predict(frame) - y) ** 2))
    assert model.fitted_.duality_gap is None
    grid = np.random.default_rng(0).dirichlet(np.ones(3), 3000).T
    assert model.fitted_.objective <= ((scaled_up(F, grid).T - y) ** 2).mean(axis=1).min()
    assert model.fitted_.members[0].squared == pytest.approx(np.nanmean((F[:, 0] - y) ** 2))


@pytest.mark.parametrize("solver", ["erm", "select", "greedy", "maurey"])
def test_a_row_is_answered_by_whichever_members_it_has(solver):
    frame, y = forecasts()
    model = voisin.AggregateRegressor([{"kind": "columns"}], solver).fit(frame, y)
    rows = {"good": [None, None], "fair": [None, None], "poor": [7.0, None]}
    answer, (first, _) = model.answer(rows), model.explain(rows)
    assert_allclose(answer.predictions, [7, y.mean()])
    assert answer.empty.tolist() == [1]
    assert [(member.name, member.weight) for member in first.members] == [
        ("poor", pytest.approx(1))
    ]


def test_weights_of_any_sign_cannot_be_scaled_up():
    model = voisin.AggregateRegressor([{"kind": "columns"}], "span")
    with pytest.raises(voisin.Refusal, match="cannot be missing"):
        model.fit(*forecasts())
    with pytest.raises(voisin.Refusal, match="cannot be missing"):
        model.fit(*forecasts(missing=0)).predict(forecasts()[0])


def test_the_plain_mean_and_the_best_member_are_scored_on_the_held_out_rows():
    frame, y = forecasts(missing=0)
    report = voisin.AggregateRegressor([{"kind": "columns"}]).fit(frame, y).validate().risk_report()
    assert report.mean_of_members.squared == pytest.approx(
        np.mean((frame.to_numpy().mean(1) - y) ** 2)
    )
    assert report.best_single.member == "good"
    assert report.best_single.squared == pytest.approx(np.mean((frame["good"].to_numpy() - y) ** 2))
