"""Models from ONNX files: they predict as their sources do, and a file is only data."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto, helper
from sklearn.base import clone

import voisin
from onnx_files import NUMBERS, SOURCES, TABLE, TARGETS, constant, export, graph, loop, value
from voisin import Refusal, from_onnx

node = helper.make_node
FLOAT, TEXT = TensorProto.FLOAT, TensorProto.STRING
SAME = graph(node("Identity", ["x"], ["out"]))


def imported(source, target, **names):
    file = export(source, target)
    return from_onnx(file.data, **file.names | names)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("source", SOURCES)
def test_a_real_export_predicts_as_its_source(source, target):
    model, expected = imported(source, target), export(source, target).expected
    for each in (model, voisin.loads(voisin.dumps(model), thorough=True)):
        predicted = getattr(each, "predict_proba", each.predict)(TABLE)
        assert_allclose(predicted, expected, rtol=2e-6, atol=1e-6)
    if target != "body_mass_g":
        assert model.classes_.tolist() == sorted(TABLE[target].unique())


def test_it_is_an_estimator_like_any_other():
    model, expected = imported("xgboost", "body_mass_g"), export("xgboost", "body_mass_g").expected
    assert (model.target_, model.fitted_.kind) == ("body_mass_g", "onnx")
    assert model.risk_report().empirical is None
    risk = model.risk(TABLE, TABLE["body_mass_g"])
    assert risk.squared == pytest.approx(np.mean((expected - TABLE["body_mass_g"]) ** 2), rel=1e-4)
    assert (risk.n_in_training, risk.new_rows) == (None, None)
    many = np.tile(TABLE[NUMBERS].to_numpy(), (10, 1))
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(many), np.tile(expected, 10), 2e-6)
    for ask in (model.validate, lambda: model.explain(TABLE)):
        with pytest.raises(Refusal, match="needs the training rows"):
            ask()
    with pytest.raises(Refusal, match="cannot be fitted again"):
        model.fit(TABLE[NUMBERS], expected)


def test_only_missing_and_unseen_values_are_warned_of():
    rows = TABLE[:3].assign(island=["Dream", "Atlantis", " dream"], sex=["male", None, "NA"])
    model = imported("pipeline", "body_mass_g")
    answer = model.ask(rows, voisin.Question(), discreet=True)
    found = [(warning.column, warning.reason, warning.rows) for warning in answer.warnings]
    assert found == [("island", "unseen", [1]), ("sex", "missing", [1])]
    clean = rows.assign(island=["Dream", "Mu", "Dream"], sex=["male", None, None])
    assert answer.predictions.tolist() == model.predict(clean).tolist()


@pytest.mark.parametrize(
    ("column", "cell", "reason"),
    [
        ("bill_depth_mm", np.nan, "no answer without it"),
        ("year", np.nan, "takes it as int64"),
        ("year", 2007.5, "takes it as int64"),
    ],
)
def test_a_value_that_the_graph_cannot_take_is_named(column, cell, reason):
    rows = TABLE.sample(2000, replace=True, random_state=0, ignore_index=True)
    rows[column] = rows[column].astype(float).mask(rows.index == 1500, cell)
    with pytest.raises(Refusal, match=f"'{column}' has .* in row 1500; .*{reason}"):
        imported("pipeline", "body_mass_g").predict(rows)


def test_an_encoder_that_refuses_a_new_level_is_given_its_columns_name():
    encode = node("OneHotEncoder", ["x"], ["hot"], domain="ai.onnx.ml", cats_strings=["a"], zeros=0)
    file = graph(encode, node("Flatten", ["hot"], ["out"]), inputs=[value("x", element=TEXT)])
    assert from_onnx(file, "y").predict({"x": ["a"]}).tolist() == [1]
    with pytest.raises(Refusal, match="new or missing values of 'x'"):
        from_onnx(file, "y").predict({"x": ["a", "b"]})


def test_an_encoder_may_refuse_the_made_up_row_of_the_trial():
    years = {"domain": "ai.onnx.ml", "cats_int64s": [2007], "zeros": 0}
    nodes = node("OneHotEncoder", ["x"], ["hot"], **years), node("Flatten", ["hot"], ["out"])
    model = from_onnx(graph(*nodes, inputs=[value("x", element=TensorProto.INT64)]), "y")
    assert model.predict({"x": [2007]}).tolist() == [1]
    with pytest.raises(Refusal, match="failed on these rows"):
        model.predict({"x": [1]})


def test_features_are_matched_by_spelling_before_order():
    file = graph(node("Sub", ["a_b", "_2c"], ["out"]), inputs=[value("a_b"), value("_2c")])
    for features, rows in [
        (None, {"a_b": [5], "_2c": [3]}),
        (["2c", "a.b"], {"a.b": [5], "2c": [3]}),
        (["2c"], {"a_b": [5], "2c": [3]}),
        (["p", "q"], {"p": [5], "q": [3]}),
    ]:
        assert from_onnx(file, "y", features).predict(rows).tolist() == [2]
    with pytest.raises(Refusal, match="inputs are 'a_b', '_2c'"):
        from_onnx(file, "y", ["p"])


def test_classes_are_named_in_the_files_order():
    model = imported("xgboost", "species", classes=["c", "a", "b"])
    assert model.classes_.tolist() == ["a", "b", "c"]
    expected = export("xgboost", "species").expected[:, [1, 2, 0]]
    assert_allclose(model.predict_proba(TABLE), expected, atol=1e-6)


def test_a_network_of_one_row_at_a_time_and_one_probability():
    ends = {"inputs": [value("x", (1, 1))], "outputs": [value("out", (1, 1))]}
    model = from_onnx(graph(node("Sigmoid", ["x"], ["out"]), **ends), "y", classes=["yes", "no"])
    assert model.description_.positive_class == "yes"
    assert model.predict({"x": [-2, 3, 0.1]}).tolist() == ["yes", "no", "no"]
    assert model.answer({"x": [0.1]}, threshold=0.4, positive_class="yes").predictions == ["yes"]


@pytest.mark.parametrize("target", ["body_mass_g", "heavy"])
def test_as_a_member_it_is_a_column_of_its_predictions(target):
    own = export("pipeline", target).expected.reshape(len(TABLE), -1)[:, -1]
    X, near = TABLE[[*NUMBERS, "island", "sex", "year"]], {"kind": "knn", "features": NUMBERS}
    kind = voisin.AggregateClassifier if target == "heavy" else voisin.AggregateRegressor
    blend = clone(kind([imported("pipeline", target), near])).fit(X, TABLE[target]).validate()
    twin = kind([{"kind": "column", "column": "own"}, near]).fit(X.assign(own=own), TABLE[target])
    assert_allclose(blend.weights_, twin.weights_, atol=1e-5)
    assert not blend.description_.warnings
    again = voisin.loads(voisin.dumps(blend), thorough=True)
    assert again.predict(X).tolist() == blend.predict(X).tolist()
    assert again.risk(X, TABLE[target]).n_in_training == len(X)


def test_a_member_that_remembers_these_rows_is_doubted():
    X, y = TABLE[[*NUMBERS, "island", "sex", "year"]], TABLE["body_mass_g"]
    inner = voisin.AggregateRegressor([imported("neighbors", "body_mass_g")]).fit(X[:40], y[:40])
    for member in (imported("neighbors", "body_mass_g"), {"kind": "model", "model": inner}):
        blend = voisin.AggregateRegressor([member, {"kind": "linear"}]).fit(X, y)
        assert "too_good" in [warning.reason for warning in blend.description_.warnings]


def test_a_member_takes_true_and_false_as_numbers():
    blend = voisin.AggregateRegressor([from_onnx(SAME, "y")]).fit({"x": [True, False]}, [0.5, 2])
    assert blend.predict({"x": [True, False]}).tolist() == [1, 0]


def test_in_a_stream_it_sleeps_until_it_has_the_inputs_that_it_needs():
    rows, model = TABLE[:30].assign(t=range(30)), imported("pipeline", "body_mass_g")
    members = [{"kind": "model", "model": model}]
    stream = voisin.Stream(target="body_mass_g", time="t", dictionary=members)
    assert np.isnan(stream.observe(rows.drop(columns=["year", "sex"])).predictions).all()
    assert np.isnan(
        stream.predict(rows.drop(columns=NUMBERS[0]).assign(t=rows.t + 30)).predictions
    ).all()
    assert_allclose(stream.observe(rows[["t", "year", "sex"]]).predictions, model.predict(rows))


def test_a_loop_of_a_known_length_runs():
    file = graph(loop("n"), weights=[constant("n", 3)])
    assert from_onnx(file, "y").predict({"x": [1.5]}).tolist() == [12]


def elsewhere():
    tensor = TensorProto(name="w", data_type=FLOAT, dims=[1], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="weights.bin")
    return tensor


def in_a_loop(step):
    return graph(loop("n", step=lambda *ends: [step(*ends)]), weights=[constant("n", 1000)])


CALLS_ITSELF = helper.make_function("", "Abs", ["a"], ["b"], [node("Abs", ["a"], ["b"])], [])
PAIR = [value("out", (None, 2))]
UNSAFE = [
    (graph(node("Add", ["x", "w"], ["out"]), weights=[elsewhere()]), "'w' in another file"),
    (in_a_loop(lambda a, b: node("Constant", [], [b], value=elsewhere())), "in another file"),
    (graph(node("Gelu", ["x"], ["out"], domain="com.microsoft")), "'com.microsoft.Gelu'"),
    (graph(node("MemcpyToHost", ["x"], ["out"])), "custom operator"),
    (in_a_loop(lambda a, b: node("Mine", [a], [b], domain="mine")), "custom operator"),
    (graph(node("Abs", ["x"], ["out"]), functions=[CALLS_ITSELF]), "custom operator"),
    (graph(loop("")), "unbounded loop"),
    (graph(node("Cast", ["x"], ["n"], to=TensorProto.INT64), loop("n")), "unbounded loop"),
    (graph(loop("n"), weights=[constant("n", 2**63 - 1)]), "unbounded loop"),
    (in_a_loop(lambda a, b: loop("n", a, b)), "unbounded loop"),
]
UNUSABLE = [
    (b"", "damaged"),
    (SAME[:-9], "damaged"),
    (graph(node("Add", ["x", "nothing"], ["out"])), "cannot be loaded"),
    (graph(node("Concat", ["x", "x"], ["out"], axis=1), outputs=PAIR), "not probabilities"),
    (graph(node("Abs", ["x"], ["out"]), inputs=[value("x", (None, 3))]), "3 unnamed columns"),
    (graph(node("Abs", ["x"], ["out"]), inputs=[value("x", (1, 8, 8))]), "not a column or"),
    (graph(node("Cast", ["x"], ["out"], to=FLOAT), inputs=[value("x", element=TEXT)]), "category"),
    (graph(node("Abs", ["y"], ["out"]), inputs=[value("y")]), "must all differ"),
]


@pytest.mark.parametrize(("file", "reason"), UNSAFE + UNUSABLE, ids=lambda v: str(v)[:20])
def test_a_file_is_refused_with_the_reason(file, reason):
    with pytest.raises(Refusal, match=reason):
        from_onnx(file, "y")


def test_a_graph_within_our_own_file_is_checked_too():
    model, (file, reason) = from_onnx(SAME, "y"), UNSAFE[0]
    fit = model.model_.fit
    swapped = replace(fit.predictor, file=np.frombuffer(file, np.uint8))
    model.model_ = replace(model.model_, fit=replace(fit, predictor=swapped))
    with pytest.raises(Refusal, match=reason):
        voisin.loads(voisin.dumps(model))


def test_the_runtime_is_imported_late_and_told_not_to_report():
    script = f"""
import os, sys, voisin
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
assert not {{"onnx", "onnxruntime"}} & set(sys.modules)
class Watch:
    def find_spec(name, *_):
        assert name != "onnxruntime" or os.environ["ORT_DISABLE_TELEMETRY"] == "1"
sys.meta_path.insert(0, Watch)
voisin.from_onnx({SAME!r}, "y")
"""
    subprocess.run([sys.executable, "-c", script], check=True)
