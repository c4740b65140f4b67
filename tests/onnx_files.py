"""Real exports of models trained on the penguins, and small graphs written by hand."""

import warnings
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from onnx import TensorProto, helper

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"
TABLE = pd.read_csv(PENGUINS).dropna(subset="body_mass_g").reset_index(drop=True)
TABLE["heavy"] = TABLE["body_mass_g"] > 4500
NUMBERS = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm"]
TARGETS = ["body_mass_g", "heavy", "species"]
SOURCES = ["pipeline", "forest", "network", "neighbors", "xgboost", "lightgbm"]


class Export(NamedTuple):
    data: bytes
    names: dict
    """What must be said with the file."""
    expected: np.ndarray
    """The source's own predictions, or probabilities, for TABLE."""


@cache
def export(source, target):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the exporters' deprecations
        make = _boosted if source in ("xgboost", "lightgbm") else _scikit_learn
        model, X, file, names = make(source, target)
        expected = getattr(model, "predict_proba", model.predict)(X)
    return Export(file.SerializeToString(), names | {"target": target}, expected)


def _scikit_learn(source, target):
    from skl2onnx import to_onnx
    from sklearn import compose, ensemble, linear_model, neighbors, neural_network, pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    last = {
        "pipeline": (linear_model.Ridge(), linear_model.LogisticRegression()),
        "forest": (ensemble.RandomForestRegressor(5), ensemble.RandomForestClassifier(5)),
        "network": (neural_network.MLPRegressor(), neural_network.MLPClassifier()),
        "neighbors": (neighbors.KNeighborsRegressor(1), neighbors.KNeighborsClassifier(1)),
    }[source][target != "body_mass_g"]
    if "random_state" in last.get_params():
        last.set_params(random_state=0)
    scaling = "passthrough" if source == "forest" else StandardScaler()
    columns = compose.make_column_transformer(
        (scaling, NUMBERS), (OneHotEncoder(handle_unknown="ignore"), ["island", "sex", "year"])
    )
    X = TABLE[[*NUMBERS, "island", "sex", "year"]]
    X = X if source == "pipeline" else X.astype(dict.fromkeys(NUMBERS, np.float32))
    model = pipeline.make_pipeline(columns, last).fit(X, TABLE[target])
    return (
        model,
        X,
        to_onnx(
            model,
            X[:1],
            options={"zipmap": False} if (source, target) == ("network", "species") else None,
        ),
        {},
    )


def _boosted(source, target):
    import lightgbm
    import onnxmltools
    import xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType

    X, y, names = TABLE[NUMBERS].to_numpy(np.float32), TABLE[target], {"features": NUMBERS}
    is_number, settings = target == "body_mass_g", {"n_estimators": 20, "n_jobs": 1}
    if source == "lightgbm":
        model = (lightgbm.LGBMRegressor if is_number else lightgbm.LGBMClassifier)(verbose=-1)
        y = y.astype(int) if target == "heavy" else y
    else:
        model = (xgboost.XGBRegressor if is_number else xgboost.XGBClassifier)()
        if target == "species":
            y, classes = pd.factorize(y, sort=True)
            names["classes"] = list(classes)
    model.set_params(**settings).fit(X, y)
    types = [("input", FloatTensorType([None, len(NUMBERS)]))]
    return model, X, getattr(onnxmltools, f"convert_{source}")(model, initial_types=types), names


def value(name, shape=(None, 1), element=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, element, shape)


def graph(*nodes, inputs=None, outputs=None, weights=(), functions=()):
    """A file whose nodes lead, by default, from the column `x` to the column `out`."""
    body = helper.make_graph(nodes, "g", inputs or [value("x")], outputs or [value("out")], weights)
    versions = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 3)]
    model = helper.make_model(body, opset_imports=versions, ir_version=9, functions=functions)
    return model.SerializeToString()


def constant(name, values, element=TensorProto.INT64):
    return helper.make_tensor(name, element, np.shape(values), np.ravel(values))


def loop(turns, source="x", result="out", step=None):
    """A node that doubles its source at each turn. `turns` names the count."""
    count, go_on = (
        value(f"i_{result}", (), TensorProto.INT64),
        value(f"on_{result}", (), TensorProto.BOOL),
    )
    before, after = f"before_{result}", f"after_{result}"
    nodes = [
        helper.make_node("Identity", [go_on.name], [f"still_{result}"]),
        *(step(before, after) if step else [helper.make_node("Add", [before, before], [after])]),
    ]
    outputs = [value(f"still_{result}", (), TensorProto.BOOL), value(after)]
    body = helper.make_graph(nodes, result, [count, go_on, value(before)], outputs)
    return helper.make_node("Loop", [turns, "", source], [result], body=body)
