"""Streams in the library: what they promise, whatever the order and the shape of their rows."""

import pickle
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from scipy.optimize import linprog

import voisin
from voisin import Refusal, Stream
from voisin.streams import replay

RULES = ["mlpol", "auto"]


def forecasts(n_rows, deviations=(1, 1.5, 3), seed=0):
    """`deviations` may have a row for each time."""
    random = np.random.default_rng(seed)
    y = 100 + random.normal(size=n_rows).cumsum()
    X = y[:, None] + random.normal(size=(n_rows, np.shape(deviations)[-1])) * deviations
    return pl.DataFrame(dict(zip("abcdefgh", X.T, strict=False))).with_columns(
        t=np.arange(n_rows), y=y
    )


def played(table, **settings):
    stream = Stream(target="y", time="t", **settings)
    return stream, stream.observe(table)


def changing(seed):
    """The best member and the worst change places at row 300, and all errors double."""
    return forecasts(600, np.repeat([[1, 4, 3, 3], [8, 2, 6, 6]], 300, axis=0), seed)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(replay, "BLOCK_BYTES", 1)
    monkeypatch.setattr(replay, "LEAST_BLOCK_ROWS", 5)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("settings", [{}, {"delay": 6}, {"key": "k", "delay": 1.5}])
def test_a_stream_is_a_function_of_its_merged_rows(rule, settings):
    random = np.random.default_rng(1)
    table = forecasts(120).with_columns(s=pl.col("t") % 2, a=pl.when(pl.col("t") > 50).then("a"))
    if "key" in settings:
        table = table.with_columns(k=pl.col("t") % 6, t=pl.col("t") // 6)
    settings = settings | {"rule": rule, "series": "s"}
    whole, _ = played(table, **settings)

    pieces, ids = Stream(target="y", time="t", **settings), table.drop("a", "b", "c", "y").columns
    wrong = table.with_columns(y=-pl.col("y"), c=0.0).select(*ids, "y", "c")
    pieces.observe(wrong[random.permutation(120)[:30]])
    cells = [(row, name) for row in range(120) for name in "abcy"]
    for some in np.array_split(random.permutation(len(cells)), 60):
        records = {}
        for row, name in (cells[at] for at in some):
            records.setdefault(row, table[ids].row(row, named=True))[name] = table[name][row]
        foretold, answer = pieces.predict([*records.values()]), pieces.observe([*records.values()])
        assert_array_equal(foretold.predictions, answer.predictions)
        assert_array_equal(foretold.lower, answer.lower)
    assert_frame_equal(
        pieces.history(), whole.history(), check_exact=True, check_column_order=False
    )
    newest = {"s": [0, 1], "a": [1, 2], "b": [3, None], "c": [5, 6]}
    assert_array_equal(pieces.predict(newest).upper, whole.predict(newest).upper)
    assert pieces.summary().n_rows == 120


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("delay", [0, 3])
def test_the_daily_loop_answers_as_the_backtest_does(delay):
    table = forecasts(40).with_columns(t=pl.date_range(date(2024, 1, 1), date(2024, 2, 9)))
    _, backtest = played(table, delay=delay)
    stream = Stream(target="y", time="t", delay=delay)
    for row in range(40):
        if (known := row - max(delay, 1)) >= 0:
            stream.observe(table[known].select("t", "y"))
        newest = stream.predict(table[row].drop("t", "y"))
        today = stream.observe(table[row].drop("y"))
        assert today.predictions[0] == newest.predictions[0] == backtest.predictions[row]
        assert_array_equal(today.upper, backtest.upper[row : row + 1])


@pytest.mark.parametrize(("delay", "first"), [(0, 21), (0.1, 21), (0.7, 27), (0.75, 28)])
def test_a_target_reaches_only_the_rows_that_come_late_enough(delay, first):
    table = forecasts(40).with_columns(t=np.arange(40) / 10)
    changed = table.with_columns(y=pl.col("y") + 9 * (pl.col("t") == 2))
    one, other = (played(rows, delay=delay)[1] for rows in (table, changed))
    assert np.flatnonzero(one.predictions != other.predictions)[0] == first
    assert_array_equal(one.upper[:first], other.upper[:first])


def test_each_series_has_weights_of_its_own():
    north, south = forecasts(80, (1, 5)), forecasts(80, (5, 1), seed=1)
    both = pl.concat([north.with_columns(s=pl.lit("007")), south.with_columns(s=pl.lit("7"))])
    stream, answer = played(both.to_pandas(), series="s")
    assert_array_equal(answer.predictions[80:], played(south)[1].predictions)
    assert stream.summary("007").members[0].weight > 0.8 > 0.2 > stream.summary(7).members[0].weight
    assert stream.predict({"s": ["new"], "a": [0], "b": [1]}).predictions == pytest.approx([0.5])
    assert (stream.summary().n_series, stream.summary(since=70).risk.stream.n) == (2, 20)
    with pytest.raises(Refusal, match="no series 'new'"):
        stream.summary("new")


@pytest.mark.parametrize("rule", RULES)
def test_a_member_that_joins_late_earns_its_weight_first(rule):
    table = forecasts(260, (2, 2, 0.2, 500))
    stream, _ = played(table[:200].drop("c", "d"), rule=rule)
    errors = stream.observe(table[200:]).predictions - table["y"].to_numpy()[200:]
    assert abs(errors[0]) < 5
    assert stream.history()["weight_c"][:200].max() == 0
    weights = {member.name: member.weight for member in stream.summary().members}
    assert weights["c"] > 100 * weights["d"]


def test_a_row_with_no_member_has_no_prediction():
    stream, answer = played(
        {"t": [1, 2], "y": [5, 6], "a": [None, 4], "id": [1, 2], "note": [*"xy"]}
    )
    assert_array_equal(answer.predictions, [np.nan, 4])
    assert [(warning.reason, warning.rows) for warning in answer.warnings] == [("no_member", [0])]
    assert answer.ignored == ["id", "note"]
    assert stream.history()["prediction"].to_list() == [None, 4]
    assert stream.summary().risk.stream.n == 1


@pytest.mark.parametrize("rule", RULES)
def test_the_mean_loss_approaches_that_of_the_best_fixed_weights(rule):
    table = forecasts(30_000, (1, 1.2, 1.5, 2, 3))
    errors = played(table, rule=rule)[1].predictions - table["y"].to_numpy()
    excesses = []
    for n in (300, 3000, 30_000):
        best = voisin.simplex_least_squares(table[:n].drop("t", "y"), table["y"][:n])
        excesses.append(np.mean(errors[:n] ** 2) / best.objective - 1)
    assert excesses[0] > excesses[1] > excesses[2]
    assert 0 < excesses[2] < 0.015


@pytest.mark.parametrize(
    "deviations", [[[1, 4, 3, 3], [8, 2, 6, 6]], [[0.5, 3], [3, 0.5]], [[1, 2, 2], [2, 1, 2]]]
)
def test_auto_recovers_from_a_change_as_fast_as_mlpol(deviations):
    runs = [forecasts(400, np.repeat(deviations, [300, 100], axis=0), seed) for seed in range(20)]
    slow, quick = (
        np.array([(played(run, rule=rule)[1].predictions - run["y"])[300:] for run in runs]) ** 2
        for rule in RULES
    )
    for n_rows in (10, 30, 100):
        assert quick[:, :n_rows].mean() < slow[:, :n_rows].mean()


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("delay", [0, 7])
def test_the_intervals_cover_through_a_change(rule, delay):
    for seed in range(4):
        stream, answer = played(table := changing(seed), rule=rule, delay=delay)
        y = table["y"].to_numpy()
        is_in = (answer.lower <= y) & (y <= answer.upper)
        assert 0.87 <= is_in[40:].mean() <= 0.93
        assert 0.87 <= is_in[300:].mean() <= 0.93
        assert stream.summary(since=40).risk.stream.coverage == pytest.approx(is_in[40:].mean())


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_the_unit_of_the_target_changes_nothing(rule, unit):
    table = forecasts(60)
    scaled = played(table.with_columns(pl.exclude("t") * unit), rule=rule)[1]
    assert_allclose(scaled.upper / unit, played(table, rule=rule)[1].upper, rtol=1e-8)


@pytest.mark.parametrize("rule", RULES)
def test_members_that_are_perfect_or_equal_are_borne(rule):
    table = forecasts(50).with_columns(a="y", b="y")
    assert_array_equal(played(table.drop("c"), rule=rule)[1].predictions, table["y"])
    stream, answer = played(table, rule=rule)
    assert_allclose(answer.predictions[10:], table["y"][10:], atol=0.05)
    assert stream.summary().risk.best_weights.squared == 0


def test_the_summary_has_each_rivals_risk():
    table = forecasts(200)
    stream, answer = played(table, rule="mlpol")
    summary, X, y = stream.summary(), table[["a", "b", "c"]].to_numpy(), table["y"].to_numpy()
    squares = (X - y[:, None]) ** 2
    assert summary.risk.stream.loss == pytest.approx(np.mean((answer.predictions - y) ** 2))
    assert summary.risk.mean_of_members.squared == pytest.approx(np.mean((X.mean(1) - y) ** 2))
    assert [member.risk.loss for member in summary.members] == pytest.approx(squares.mean(axis=0))
    assert (summary.risk.best_member.name, summary.members[0].difference) == ("a", 0)
    best = voisin.simplex_least_squares(X, y)
    assert summary.risk.best_weights.squared == pytest.approx(best.objective)
    differences = squares[:, 1] - squares[:, 0]
    assert summary.members[1].difference == pytest.approx(differences.mean())
    assert summary.members[1].difference_se == pytest.approx(differences.std() / 200**0.5, rel=0.4)
    unit_rows = dict(zip("abc", np.eye(3), strict=True))
    assert [m.weight for m in summary.members] == list(stream.predict(unit_rows).predictions)


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_the_best_weights_for_a_quantile_are_those_of_a_linear_program(level):
    table = forecasts(150).with_columns(b=pl.col("b") + 2)
    risk = played(table, loss="pinball", level=level)[0].summary().risk
    rows = np.hstack([table[["a", "b", "c"]], np.eye(150), -np.eye(150)])
    costs = np.r_[0, 0, 0, [level] * 150, [1 - level] * 150] / 150
    least = linprog(costs, A_eq=np.vstack([rows, costs == 0]), b_eq=[*table["y"], 1]).fun
    assert risk.best_weights.loss == pytest.approx(least, rel=1e-3)


GOOD = {"t": [5, 6, 7], "s": ["x", "x", "x"], "y": [1, 2, 3], "a": [1, 2, 3], "new": [1, 2, 3]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"t": [5, 6, 5]}, "Row 2 has the same 't', 's' as row 0"),
        ({"t": [5, None, 7]}, "'t' has no value in row 1"),
        ({"t": [5, 6, 2**53 + 1]}, "in row 2; a time is"),
        ({"t": [date(2024, 1, day) for day in (1, 2, 3)]}, "'t'.*row 0"),
        ({"s": ["x", "x", None]}, "'s' has no value in row 2"),
        ({"s": ["x", "x" * 201, "x"]}, "in row 1; it takes text"),
        ({"a": [1, "oops", 3]}, "'a'.*'oops'.*row 1"),
        ({"y": [1, 2, float("inf")]}, "'y'.*row 2"),
        ({"a": [1, 10**400, 3]}, "'a'.*row 1"),
        ({"y": [1, 0, 3]}, "in row 1; a percentage of 0"),
        (dict.fromkeys(GOOD, np.arange(1, 100_002)), "up to 100,000 series"),
        ({"a": [1, 2]}, "columns of one length"),
        ({f"m{j}": [1, 2, 3] for j in range(256)}, "up to 256 members"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(change, message):
    stream, _ = played({"t": [1], "s": ["x"], "y": [1], "a": [2]}, series="s", loss="percentage")
    before = stream.summary()
    with pytest.raises(Refusal, match=message):
        stream.observe(GOOD | change)
    assert stream.summary() == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "pinball"}, "go together"),
        ({"series": "t"}, "must differ"),
        ({"dictionary": [{"kind": "knn"}]}, "'column', 'columns', 'model'"),
        ({"dictionary": [{"kind": "column", "column": "y"}]}, "'y' cannot be a member"),
        ({"dictionary": [{"kind": "columns", "names": ["a", "a"]}]}, "Two members"),
        ({"dictionary": [{"kind": "model", "model": voisin.KNNRegressor()}]}, "not a fitted"),
        ({"dictionary": [{"kind": "columns", "probability_of": "yes"}]}, "list them all"),
        ({"classes": [0, 1], "loss": "absolute"}, "For classes"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(Refusal, match=message):
        Stream(target="y", time="t", **settings)


def test_dates_may_be_written_in_any_way_and_a_stream_pickled():
    stream, _ = played({"t": ["13/01/2024"], "a": [1], "b": [3]})
    stream = pickle.loads(pickle.dumps(stream))
    stream.observe({"t": [date(2024, 1, 13)], "y": [3]})
    assert stream.observe({"t": ["01/02/2024"], "a": [1], "b": [3]}).predictions[0] > 2
    assert stream.history(since="2024-01-14")["time"].to_list() == [date(2024, 2, 1)]
    assert stream.history(since=date(2024, 2, 1) + timedelta(1)).height == 0


@pytest.mark.parametrize("positive", [1, True])
def test_a_yes_or_no_target_may_be_written_either_way(positive):
    members = [{"kind": "columns", "probability_of": positive}]
    stream, _ = played({"t": [1, 2], "p": [0.9, 0.2], "y": [True, False]}, dictionary=members)
    answer = stream.observe({"t": [3, 4], "p": [0.9, 0.2], "y": [0, 1]})
    assert answer.predictions.tolist() == [1, 0]
    assert stream.summary().risk.stream.confusion == [[1, 1], [1, 1]]


def test_what_the_service_stores_keeps_its_format():
    """If this must change, so must the stored blocks and heads, by a migration."""
    stream, _ = played(forecasts(7).with_columns(k=1), key="k")
    [(_, block)] = stream._shelf.scan(None, 0)
    shapes = {name: array.shape for name, array in safetensors.numpy.load(block.data).items()}
    assert (shapes.pop("members"), len(shapes.pop("cells"))) == ((len('["a","b","c"]'),), 1)
    assert shapes == {
        **{"times": (7,), "truths": (7, 1), "forecasts": (7, 3, 1), "weights": (7, 3)},
        **{"made": (7, 6, 1), "bounds": (7, 2), "ages": (7,), "totals": (14,), "regrets": (3,)},
        **{"variations": (3,), "gap_products": (3, 3, 3), "gap_errors": (3, 3), "presence": (3, 3)},
        **{"error_squares": (3,), "recent_gaps": (110, 3, 1), "recent_errors": (110, 1)},
        **{"recent_gradients": (110, 3), "likeness": (111,), "recent_losses": (4,)},
    }


def customers(n_rows, seed):
    random = np.random.default_rng(seed)
    table = pl.DataFrame({"x": random.normal(size=n_rows), "c": random.choice(["u", "v"], n_rows)})
    y = pl.col("x") + (pl.col("c") == "u") + random.normal(size=n_rows) / 2
    return table.with_columns(y=y, t=np.arange(n_rows) + 1000 * seed)


def as_members(*estimators):
    return [{"kind": "model", "model": estimator} for estimator in estimators]


def test_a_model_sleeps_on_the_rows_that_it_was_trained_on():
    old, new = customers(200, 0), customers(200, 1)
    parrot = voisin.KNNRegressor(1).fit(old[["x", "c"]], old["y"])
    sound = voisin.KNNRegressor(15).fit(customers(200, 2)[["x", "c"]], customers(200, 2)["y"])
    stream, answer = played(old, dictionary=as_members(parrot, sound))
    assert_allclose(answer.predictions, sound.predict(old))
    assert ("model", "in_training", [*range(200)]) in [
        (warning.column, warning.reason, warning.rows) for warning in answer.warnings
    ]
    stream.observe(new)
    first, second = stream.summary().members
    assert first.risk.squared == pytest.approx(parrot.risk(new, new["y"]).squared)
    assert (first.risk.n, second.risk.n) == (200, 400)
    assert first.weight < 0.3
    assert first.difference > 2 * first.difference_se > 0


def test_a_models_inputs_are_merged_like_any_cell():
    training, rows = customers(100, 0), customers(30, 1).with_columns(own=pl.col("x"))
    model = voisin.KNNRegressor(5).fit(training[["x", "c"]], training["y"])
    rows = pl.concat([rows, training[:5].with_columns(own=0.0)])
    settings = {"dictionary": [{"kind": "model", "model": "m"}, {"kind": "columns"}]}
    whole, _ = played(rows, models={"m": model}, **settings)
    stream, answer = played(rows[["t", "y"]], models={"m": model}, **settings)
    assert np.isnan(answer.predictions).all()
    stream.observe(rows[["t", "c", "own"]].with_columns(x=9.0))
    for row in rows[["t", "x"]].iter_rows(named=True):
        stream.observe([row])
    assert [member.name for member in stream.summary().members] == ["m", "own"]
    assert_frame_equal(stream.history(), whole.history())


def test_a_model_may_take_dates_and_vectors():
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"v": random.normal(size=(60, 3)), "y": random.normal(size=60)})
    rows = rows.with_columns(t=pl.date_range(date(2024, 1, 1), date(2024, 2, 29)))
    model = voisin.KNNRegressor(3).fit(rows[:40].drop("y"), rows["y"][:40])
    stream, _ = played(rows[40:50].drop("v"), dictionary=as_members(model))
    stream.observe(rows[45:].drop("y"))
    stream.observe(rows[40:45].to_dicts())
    assert_allclose(stream.history()["prediction"], model.predict(rows[40:]))


def test_a_stream_of_classifiers_answers_classes_and_sets():
    label = pl.col("y").ceil().clip(0, 2).replace_strict([0, 1, 2], ["lo", "mid", "up"])
    old, new = (customers(600, seed).with_columns(y=label) for seed in (0, 1))
    new = new.filter(~pl.col("x").round(4).is_in(old["x"].round(4).to_list()))
    few = old.filter(pl.col("y") != "up")
    models = [voisin.KNNClassifier(25).fit(rows[["x", "c"]], rows["y"]) for rows in (few, old)]
    stream, answer = played(new, dictionary=as_members(*models))
    summary, labels = stream.summary(), new["y"]
    assert answer.classes == ("lo", "mid", "up")
    assert summary.risk.stream.zero_one == pytest.approx(
        np.mean(answer.predictions != labels.to_numpy())
    )
    covered = np.mean([label in held for label, held in zip(labels, answer.sets, strict=True)])
    assert 0.87 < summary.risk.stream.coverage == covered < 0.93
    assert summary.members[1].risk.loss == pytest.approx(models[1].risk(new, labels).squared)
    assert summary.members[1].weight > 0.7
    assert stream.history()["target"].to_list() == labels.to_list()
    with pytest.raises(Refusal, match="'UP!' in row 0; the stream's classes are"):
        stream.observe({"t": [1], "y": ["UP!"]})
