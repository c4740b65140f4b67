"""The steps that the tests of streams repeat."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import voisin
from service.harness import answer


def sales(n_rows, seed=0):
    """Three series `s` in order of `t`, with the forecasts `a`, `b` and `c` of `y`."""
    random, rows = np.random.default_rng(seed), np.arange(n_rows)
    y = 50 + random.normal(size=n_rows).cumsum()
    forecasts = {name: y + random.normal(0, j + 1, n_rows) for j, name in enumerate("abc")}
    return pl.DataFrame({"t": rows // 3, "s": np.array([*"abc"])[rows % 3], "y": y, **forecasts})


def create(api, name, **fields):
    body = {"name": name, "target": "y", "time": "t"} | fields
    return answer(api.post("/v1/streams", json=body), 201)


def ask(api, name, route, rows):
    """`rows` is a frame, or a list of records."""
    path = f"/v1/streams/{name}/{route}"
    if isinstance(rows, list):
        return api.post(path, json={"rows": rows})
    rows.write_parquet(buffer := io.BytesIO())
    return api.post(path, content=buffer.getvalue())


def observe(api, name, rows):
    return answer(ask(api, name, "observations", rows))


def history(api, name, **params):
    headers = {"accept": "application/vnd.apache.parquet"}
    response = api.get(f"/v1/streams/{name}/history", params=params, headers=headers)
    return pl.read_parquet(response.raise_for_status().content)


def write_at_once(apis, name):
    """Each client sends one column of the same rows, in an order of its own. Gives the history."""
    table, settings = sales(2400), {"series": "s", "delay": 2}
    create(apis[0], name, **settings)

    def write(seed, column):
        for rows in np.array_split(np.random.default_rng(seed).permutation(table.height), 12):
            observe(apis[seed], name, table[rows].select("t", "s", column))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4), "yabc"))
    alone = voisin.Stream(target="y", time="t", **settings)
    alone.observe(table)
    found = history(apis[-1], name)
    assert_frame_equal(found, alone.history(), check_exact=True, check_column_order=False)
    assert answer(apis[0].get(f"/v1/streams/{name}"))["n_rows"] == table.height

    # What one process acknowledges, the next request to another must see.
    row = {"s": "a", "a": 1, "b": 2, "c": 3}
    for y in (1, 3):
        before = answer(ask(apis[1], name, "predict", [row]))["predictions"]
        observe(apis[0], name, [row | {"t": 800, "y": y}])
        alone.observe([row | {"t": 800, "y": y}])
        after = answer(ask(apis[1], name, "predict", [row]))["predictions"]
        assert before != after == alone.predict([row]).predictions.tolist()
    return history(apis[0], name)
