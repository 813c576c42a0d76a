"""Fits on partitions: streamed, and on a cluster of two worker processes on loopback."""

import itertools
import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import samples
import survival_samples
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

import icpath
from icpath import ICP, ICPRuleClassifier, ICPRuleRegressor, InputError
from icpath.binning.lazy.cluster import Connection

CUTS = {
    "age": range(20, 80, 3),
    "income": range(10_000, 60_000, 2500),
    "arrears": [0.5, 1.5, 5],
    "opened": ["2020-10-27", "2021-08-23"],
}
OPTIONS = samples.OPTIONS | {"candidates": CUTS, "max_rules": 8}
ROW = pl.int_range(pl.len())
# Sorted, so that most partitions hold one class; and the last rows alone have a level.
FRAME = (
    samples.applicants()
    .sort("status", "age")
    .with_columns(job=pl.when(pl.int_range(pl.len()) >= 2470).then(pl.lit("judge")).otherwise("job"))
    .with_columns(district=pl.format("D{}", ROW % 150), by_district=ROW % 3 + ROW % 7)
)


@pytest.fixture(scope="module")
def running():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs=50
    ) as cluster:
        yield cluster


@pytest.fixture
def client(running):
    with Client(running) as connected:
        connected.wait_for_workers(2)
        yield connected


def partitioned(frame, count):
    """With one partition empty, if there are several."""
    whole, ends = samples.to_pandas(frame), np.linspace(0, frame.height, max(2, count)).astype(int).tolist()
    spans = [*itertools.pairwise(ends), (0, 0)][:count]
    return dd.from_delayed(
        [dask.delayed(whole.iloc[start:end]) for start, end in spans], meta=whole.iloc[:0], verify_meta=False
    )


def assert_same(found, expected):
    assert [(term.text, term.label) for term in found.terms] == [(term.text, term.label) for term in expected.terms]
    assert [rule.conditions for rule in found.rules] == [rule.conditions for rule in expected.rules]
    assert_allclose([term.coef for term in found.terms], [term.coef for term in expected.terms], rtol=0, atol=1e-6)
    assert_allclose(found.table()["rate"], expected.table()["rate"])


@pytest.mark.parametrize("count", [1, 7, 64])
def test_the_same_rules_as_in_memory(count, client):
    frame, estimator = FRAME.select(*samples.FEATURES, "status"), ICPRuleClassifier(**OPTIONS)
    expected = estimator.fit(frame, "status").model_
    assert "judge" in str(expected)
    assert_same(estimator.fit(partitioned(frame, count), "status").model_, expected)


CASES = {
    "shapes and pairs": (
        ICPRuleClassifier(**OPTIONS, directions={"age": "valley"}, max_conditions=2, class_weight="balanced"),
        "status",
        [],
    ),
    "classes": (ICPRuleClassifier(**OPTIONS | {"max_rules": 2}), "tier", []),
    "budget": (ICPRuleRegressor(**OPTIONS | {"max_rules": 3}, max_features=2), "amount", []),
    "huber": (ICPRuleRegressor(**OPTIONS, loss="huber", delta=50, offset="years"), "amount", ["years"]),
    "tweedie": (ICPRuleRegressor(**OPTIONS, loss="tweedie", exposure="years"), "claims", ["years"]),
    "many levels": (ICPRuleRegressor(**OPTIONS | {"max_rules": 3}), "by_district", ["district"]),
    "gamma": (ICPRuleRegressor(**OPTIONS | {"max_rules": 3}, loss="gamma"), "years", []),
}


@pytest.mark.parametrize("case", CASES)
def test_every_option_works_on_a_cluster_and_on_a_lazy_frame(case, client, monkeypatch):
    estimator, target, extra = CASES[case]
    frame = FRAME.select(*samples.FEATURES, *extra, target, weight=pl.int_range(pl.len()) % 3)
    expected = estimator.fit(frame, target, "weight").model_
    assert_same(estimator.fit(partitioned(frame, 4), target, "weight").model_, expected)
    monkeypatch.setattr("icpath.tables.lazy.BATCH_CELLS", 1)
    assert_same(estimator.fit(frame.lazy(), target, "weight").model_, expected)


def test_ramps_on_a_cluster_and_on_a_lazy_frame_score_as_in_memory(client, monkeypatch):
    """Each partition places values within its own bins' ranges, so the last digits differ."""
    frame = samples.rows_for("ramps").select(*samples.FEATURES, "status")
    estimator = ICPRuleClassifier(**OPTIONS | {"max_rules": 5}, slopes=True)
    expected = estimator.fit(frame, "status").model_
    assert len(expected.rules) < len(expected.terms)
    monkeypatch.setattr("icpath.tables.lazy.BATCH_CELLS", 1)
    for rows in (partitioned(frame, 4), frame.lazy()):
        assert_allclose(estimator.fit(rows, "status").model_.score(frame), expected.score(frame), atol=0.01)


def test_sorted_arrays_fit_as_well_as_shuffled_ones_and_score_lazily(client):
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(60_000, 3))
    X = X[X[:, 0].argsort()]
    y = np.log(X) @ [1, -1, 0.5] + rng.logistic(size=len(X)) > 0
    lazy = da.from_array(X, chunks=(5000, 2))
    fitted, in_memory = ICPRuleClassifier().fit(lazy, da.from_array(y, chunks=7000)), ICPRuleClassifier().fit(X, y)
    chances = fitted.predict_proba(lazy)
    assert isinstance(chances, da.Array)
    assert_array_equal(chances.compute(), fitted.predict_proba(X))
    assert roc_auc_score(y, fitted.decision_function(X)) == pytest.approx(
        roc_auc_score(y, in_memory.decision_function(X)), abs=0.002
    )


@pytest.mark.parametrize("kind", ["binary", "classes", "tariff"])
def test_frames_score_lazily(kind, client):
    model, frame = samples.model(kind), samples.rows_for(kind)
    for method in (model.score, model.predict):
        on_dask, on_polars = method(partitioned(frame, 3)), method(frame.lazy())
        assert dask.is_dask_collection(on_dask) and isinstance(on_polars, pl.LazyFrame)
        assert_array_equal(on_dask.compute().to_numpy(), method(frame))
        assert_array_equal(on_polars.collect().to_numpy().squeeze(), method(frame))


@pytest.fixture
def stored(tmp_path):
    """Rows in Parquet files, so wide that Dask would read y alone in fewer partitions than X."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 9, (4000, 8)), columns=list("abcdefgh")).assign(key=rng.permutation(4000))
    frame = frame.assign(y=frame.a + rng.normal(size=4000), weight=1 + frame.b % 2)
    dd.from_pandas(frame, npartitions=6).to_parquet(tmp_path, write_index=False)
    return frame, dd.read_parquet(tmp_path)


def merged(rows):
    return rows.merge(dd.from_pandas(pd.DataFrame({"key": range(4000)}), npartitions=5), on="key", broadcast=False)


STEPS = {
    "read": lambda rows: rows,
    "disk shuffle": lambda rows: rows.shuffle("key", shuffle_method="disk"),
    "shuffle": lambda rows: rows.shuffle("key", ignore_index=True),
    "merge": merged,
}
APART = ICPRuleRegressor(candidates={"a": range(9)}, max_rules=8)


def assert_pairs_rows(step, stored):
    frame, rows = stored[0], STEPS[step](stored[1])
    expected = APART.fit(frame[list("abcdefgh")], frame.y, frame.weight).model_
    assert_same(APART.fit(rows.drop(columns=["key", "y", "weight"]), rows.y, rows.weight).model_, expected)


@pytest.mark.parametrize("step", STEPS)
def test_x_and_y_apart_keep_their_rows_together_on_a_cluster(step, stored, client):
    assert_pairs_rows(step, stored)


@pytest.mark.parametrize("step", STEPS)
def test_x_and_y_apart_keep_their_rows_together_without_one(step, stored):
    assert_pairs_rows(step, stored)


@pytest.mark.parametrize("method", ["p2p", "disk"])
def test_x_and_y_from_two_shuffles_are_refused(method, stored, client):
    with dask.config.set({"dataframe.shuffle.method": method}):
        rows, one = stored[1], merged(stored[1])
        for X, y in [
            (merged(rows.drop(columns="y")), merged(rows[["key", "y"]]).y),
            (one[["a", "b"]].to_dask_array(), one.y.to_dask_array()),
        ]:
            with pytest.raises(InputError, match="X and y do not come out of the same Dask shuffle"):
                ICPRuleRegressor().fit(X, y)


@pytest.mark.parametrize("method", ["p2p", "disk"])
def test_x_and_y_cut_from_one_shuffled_array_keep_their_rows_together(method, stored, client):
    frame, estimator = stored[0], ICPRuleRegressor(candidates={"x0": range(9)}, max_rules=8)
    both = stored[1].shuffle("key", shuffle_method=method)[["a", "y"]].to_dask_array()
    expected = estimator.fit(frame[["a"]].to_numpy(), frame.y).model_
    assert_same(estimator.fit(both[:, :1], both[:, 1]).model_, expected)


def test_partitions_that_hold_other_rows_are_refused(stored):
    rows = stored[1]
    for y in (rows.y.sample(frac=1.0, random_state=0), rows.y[rows.a > 0]):
        with pytest.raises(InputError, match="A partition of y does not hold the rows of X's"):
            APART.fit(rows[["a"]], y)


def test_columns_from_two_sources_and_rechunked_arrays_pair_by_position(stored, client):
    frame = stored[0]
    expected = APART.fit(frame[["a"]], frame.y).model_
    X, y = dd.from_pandas(frame[["a"]], npartitions=4), dd.from_pandas(frame.y, npartitions=4)
    for column in (y, y.reset_index(drop=True), y.to_dask_array()):
        assert_same(APART.fit(X, column).model_, expected)
    values, estimator = frame[["a", "b"]].to_numpy(), ICPRuleRegressor(candidates={"x0": range(9)}, max_rules=8)
    rechunked = da.from_array(values, chunks=(4000, 1)).rechunk((1000, 2), method="p2p")
    assert_same(estimator.fit(rechunked, frame.y.to_numpy()).model_, estimator.fit(values, frame.y).model_)


def test_a_loss_that_cannot_be_summed_is_refused_before_any_work():
    never = dd.from_delayed([dask.delayed(pytest.fail)("a partition was read")], meta={"a": float, "y": int})
    with pytest.raises(InputError, match="hinge loss needs the rows in memory"):
        ICPRuleClassifier(loss="hinge").fit(never, "y")


def fit_with(callback):
    frame = partitioned(FRAME.select(*samples.FEATURES, "status"), 6)
    return ICPRuleClassifier(**OPTIONS, solver=ICP(callback=callback)).fit(frame, "status").model_


def test_traffic_does_not_grow_with_the_rows(client, monkeypatch):
    sizes, results = [], Connection.results

    def counted(*given):
        found = results(*given)
        sizes.append(len(pickle.dumps(found)))
        return found

    monkeypatch.setattr(Connection, "results", counted)
    X = da.random.default_rng(0).random((400_000, 4), chunks=(100_000, 4))
    ICPRuleRegressor().fit(X, X.sum(axis=1))
    assert 20 < len(sizes) <= 200 and sum(sizes) < X.nbytes / 5


def test_an_interrupted_fit_frees_the_workers(client):
    def interrupt(step):
        assert any(client.has_what().values())
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        fit_with(interrupt)
    for _ in range(200):
        if not any(client.has_what().values()):
            break
        time.sleep(0.05)
    assert not any(client.has_what().values()) and caught.traceback


def test_the_command_fits_on_a_scheduler(command, running):
    frame = FRAME.select("age", "arrears", "job", "status")
    Path("parts").mkdir()
    frame[:1000].write_parquet("parts/0.parquet")
    frame[1000:].write_parquet("parts/1.parquet")
    done = command("fit", "parts", "--target", "status", "--scheduler", running.scheduler_address, "-o", "model.json")
    assert "held-out rows" in done.out
    assert_same(icpath.load("model.json"), ICPRuleClassifier().fit(frame, "status").model_)


def test_the_command_fits_survival_on_a_scheduler(command, running):
    frame = survival_samples.patients().drop("stage", "entry")
    Path("parts").mkdir()
    frame[:700].write_parquet("parts/0.parquet")
    frame[700:].write_parquet("parts/1.parquet")
    flags = ["--target", "time", "--event", "status", "--strata", "centre", "--max-rules", 2, "--holdout", 0.1]
    done = command("fit", "parts", *flags, "--scheduler", running.scheduler_address, "-o", "model.json")
    assert "Harrell's C" in done.out
    expected = survival_samples.fitted(strata="centre", max_rules=2).survival(frame.drop("time", "status"), 30)
    assert icpath.load("model.json").survival(frame, 30) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore::icpath.DataWarning")
def test_groups_and_undersampling_are_found_across_partitions(client, command, running):
    rng = np.random.default_rng(0)
    people = pl.DataFrame(rng.normal(size=(300, 3)).round(1), list("abc")).with_columns(who=pl.format("k{}", ROW))
    people = people.with_columns(y=pl.col("a") + rng.normal(size=300) > 0).with_columns(
        w=10 - 9 * pl.col("y").cast(int)
    )
    rows = pl.concat([people] * 3)
    estimator = ICPRuleClassifier(max_rules=3, candidates=dict.fromkeys("abc", (-1, 0, 1)))
    expected = estimator.fit(rows, "y", "w").model_
    found = estimator.fit(dd.from_pandas(rows.to_pandas(), npartitions=4), "y", "w").model_
    assert_same(found, expected)
    assert "same who" in str(found) and "taken as sampling" in " ".join(str(found).split())
    Path("parts").mkdir()
    for place, part in enumerate(rows.iter_slices(400)):
        part.write_parquet(f"parts/{place}.parquet")
    done = command("fit", "parts", "--target", "y", "--max-rules", 1, "--scheduler", running.scheduler_address)
    assert "180 held-out rows" in done.out and "each who wholly on one side" in done.out


def test_a_killed_worker_does_not_change_the_model(client):
    expected, workers = fit_with(None), client.run(os.getpid)
    kill = getattr(signal, "SIGKILL", signal.SIGTERM)  # on Windows that too leaves a process no say
    found = fit_with(lambda step: os.kill(min(workers.values()), kill) if step.number == 2 else None)
    assert found.rules == expected.rules
    assert min(workers.values()) not in client.run(os.getpid).values()


def test_losing_the_scheduler_is_an_error(tmp_path):
    shared = [
        "--host",
        "127.0.0.1",
        "--dashboard-address",
        "127.0.0.1:0",
        "--no-dashboard",
        "--scheduler-file",
        tmp_path / "address",
    ]
    scheduler, worker = (
        subprocess.Popen(
            [sys.executable, "-m", f"distributed.cli.dask_{role}", *shared, *own], stderr=subprocess.DEVNULL
        )
        for role, own in [("scheduler", ["--port", "0"]), ("worker", ["--no-nanny", "--nthreads", "1"])]
    )
    try:
        with (
            dask.config.set({"distributed.comm.timeouts.connect": "3s"}),
            Client(scheduler_file=tmp_path / "address") as client,
        ):
            client.wait_for_workers(1, timeout=60)
            with pytest.raises(ConnectionError, match="scheduler"):
                fit_with(lambda step: scheduler.kill() if step.number == 2 else None)
    finally:
        for process in (scheduler, worker):
            process.kill()
            process.wait()
