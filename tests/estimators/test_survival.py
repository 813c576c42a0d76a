import datetime as dt
import itertools
import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reading import cuts_of, follows
from scipy.optimize import minimize
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.duration.hazard_regression import PHReg
from survival_samples import FEATURES, efrons_baseline, fitted, model, patients

import icpath
from icpath import DataWarning, ICPRuleSurvival, InputError

FREE = {"ridge": 0, "directions": "free", "max_rules": 8}


def coefs(found):
    return np.array([term.coef for term in found.terms])


def columns(frame, entry=None, strata=None):
    entries = frame[entry].to_numpy() if entry else np.full(frame.height, -1.0)
    groups = frame[strata].to_numpy() if strata else np.zeros(frame.height)
    return frame["time"].to_numpy(), (frame["status"] == "dead").to_numpy(), entries, groups


@pytest.mark.parametrize(("entry", "strata"), [*itertools.product([None, "entry"], [None, "centre"])])
@pytest.mark.parametrize("whole_days", [True, False])
def test_coefficients_and_curves_are_those_of_statsmodels(entry, strata, whole_days):
    frame = patients(whole_days=whole_days).fill_null(1.0)  # a neutral line is no term of the likelihood
    found = fitted(frame, entry=entry, strata=strata, **FREE).model_
    time, event, entries, groups = columns(frame, entry, strata)
    matrix = found.term_matrix(frame)
    best = PHReg(time, matrix, event, entry=entries.clip(0), strata=groups, ties="efron").fit(tol=1e-12)
    assert_allclose(coefs(found), best.params, atol=1e-5)
    for group in np.unique(groups):
        own, scores = groups == group, matrix @ best.params
        times, hazards = efrons_baseline(scores[own], time[own], event[own], entries[own])
        curves = found.survival(frame.filter(own).head(20), times)
        assert_allclose(curves, np.exp(-hazards * np.exp(scores[own][:20, None])), atol=1e-5)


def efron(scores, weight, time, event, entry, strata):
    """The negative partial log-likelihood as R's survival package defines it, by the definition."""
    total, risks = 0.0, weight * np.exp(scores)
    for group, at in set(zip(strata[event], time[event], strict=True)):
        dying, at_risk = event & (strata == group) & (time == at), (strata == group) & (entry < at) & (at <= time)
        shares = np.arange(dying.sum()) / dying.sum()
        total += weight[dying].mean() * np.log(risks[at_risk].sum() - shares * risks[dying].sum()).sum()
    return total - weight[event] @ scores[event]


def test_sampling_weights_count_each_tied_row_once():
    frame = patients(400).with_columns((pl.col("time") / 2).ceil() * 2, pl.col("entry").floor())
    weight = np.random.default_rng(0).uniform(0.3, 3, 400)
    found = fitted(frame, weight, entry="entry", strata="centre", **FREE | {"max_rules": 3}).model_
    matrix, rest = found.term_matrix(frame), columns(frame, "entry", "centre")
    best = minimize(lambda c: efron(matrix @ c, weight, *rest), np.zeros(3), jac="3-point", tol=1e-9)
    assert_allclose(coefs(found), best.x, atol=1e-5)


@pytest.mark.parametrize(("most", "kind"), [(4, "auto"), (60, "copies")])
def test_a_whole_weight_is_so_many_copies(most, kind):
    frame = patients(400)
    weight = np.random.default_rng(0).integers(0, most, 400)
    weighted = fitted(frame, weight, entry="entry", max_rules=6, weight_kind=kind).model_
    copied = fitted(frame[np.repeat(np.arange(400), weight)], entry="entry", max_rules=6).model_
    assert [term.text for term in weighted.terms] == [term.text for term in copied.terms]
    assert_allclose(weighted.survival(frame, [10, 50]), copied.survival(frame, [10, 50]), atol=1e-6)


def test_hundreds_of_ties_are_summed_as_one_by_one():
    frame = patients(10_000)
    found = fitted(frame, **FREE).model_
    best = PHReg(frame["time"].to_numpy(), found.term_matrix(frame), columns(frame)[1], ties="efron").fit(tol=1e-12)
    assert_allclose(coefs(found), best.params, atol=1e-5)


def test_strata_that_a_feature_nearly_repeats_still_converge():
    frame = patients().with_columns(centre=(pl.col("age") // 4).cast(pl.String))
    estimator = fitted(frame, strata="centre", include=["age"], **FREE)
    time, event, _, groups = columns(frame, strata="centre")
    best = PHReg(time, estimator.model_.term_matrix(frame), event, strata=groups, ties="efron").fit(tol=1e-12)
    assert estimator.solution_.converged
    assert_allclose(coefs(estimator.model_), best.params, atol=1e-4)


@pytest.mark.parametrize("kind", ["survival", "strata"])
def test_each_sign_is_that_of_the_terms_own_log_rank_score(kind):
    found, frame = model(kind), patients()
    time, event, entry, groups = columns(frame, *["entry", "centre"] * (kind == "strata"))
    for term, values in zip(found.terms, found.term_matrix(frame).T, strict=True):
        alone = PHReg(time, values[:, None], event, entry=entry.clip(0), strata=groups, ties="efron")
        assert alone.score(np.zeros(1))[0] * term.coef > 0


def test_noise_seldom_gets_a_rule():
    def has_rule(seed):
        rng = np.random.default_rng(seed)
        rows = int(rng.choice([150, 600, 2000]))
        y = np.c_[rng.exponential(size=rows).round(2), rng.random(rows) < rng.choice([0.1, 0.6])]
        return bool(ICPRuleSurvival().fit(rng.normal(size=(rows, 15)), y).n_rules_)

    assert np.mean(list(map(has_rule, range(100)))) <= 0.15


def test_the_clinical_studies_are_ranked_as_well_as_by_ridge_cox(data_folder):
    means = []
    for path in sorted((data_folder.parent / "survival").glob("*.csv")):
        frame = icpath.read_table(path)
        folds, y = np.random.RandomState(0).permutation(frame.height) % 5, ("time", "event")
        fits = (ICPRuleSurvival(on_unseen="ignore").fit(frame.filter(folds != fold), y) for fold in range(5))
        means.append(np.mean([each.score(frame.filter(folds == fold), y) for fold, each in enumerate(fits)]))
    assert len(means) == 4 and np.mean(means) >= 0.715


def test_the_score_is_harrells_c_within_strata_and_risk_sets():
    frame, weight = patients(300, 1), np.random.default_rng(0).uniform(0.5, 2, 300)
    estimator = fitted(entry="entry", strata="centre", max_rules=4)
    time, event, entry, groups = (each[:, None] for each in columns(frame, "entry", "centre"))
    outlasts = (time < time.T) | ((time == time.T) & ~event.T)
    pairs = (event & outlasts & (time > entry.T) & (groups == groups.T)) * np.outer(weight, weight)
    scores = estimator.model_.score(frame)
    expected = (pairs * (np.sign(scores[:, None] - scores) + 1) / 2).sum() / pairs.sum()
    chosen = frame.select(*estimator.feature_names_in_, "time", "status")
    assert estimator.score(chosen, ("time", "status"), weight) == pytest.approx(expected)


def test_shapes_codes_many_levels_and_a_chosen_size_all_apply():
    rng, frame = np.random.default_rng(0), patients(6000)
    ward = rng.integers(0, 200, 6000)
    frame = frame.with_columns(
        pl.col("time") / np.exp(rng.normal(0, 0.6, 200))[ward], pl.col("marker").fill_null(-9), drug=ward.astype(str)
    )
    options = {"directions": {"age": "convex"}, "special_values": {"marker": [-9]}, "categorical_features": ["drug"]}
    found = fitted(frame, max_rules="auto", **options).model_
    rows = pl.DataFrame({"age": np.linspace(*cuts_of(found, "age")[:: len(cuts_of(found, "age")) - 1], 30)})
    assert follows("convex", found.score(rows.join(frame.drop("age").head(1), how="cross")))
    assert "marker in {-9} (special)" in str(found) and "were banded by their own outcomes" in str(found)


@pytest.mark.parametrize(
    ("event", "censored"),
    [
        (1, 0),
        (2, 1),
        (True, False),
        ("Dead", "Alive"),
        ("yes", "no"),
        ("1:DECEASED", "0:LIVING"),
        ("relapse", "no relapse"),
        ("transplant", "censored"),
    ],
)
def test_the_event_is_read_as_people_code_it_and_is_named(event, censored):
    frame = patients().with_columns(pl.col("status").replace_strict({"dead": event, "alive": censored}))
    found = fitted(frame, max_rules=8).model_
    assert found.terms == model("survival").terms
    assert f"hazard of status = {str(event).lower() if event is True else event}." in str(found)


def test_an_event_that_is_open_to_doubt_must_be_named():
    frame = patients().select(*FEATURES, "time", censored=pl.col("status") == "alive")
    with pytest.raises(InputError, match="may mark the rows without an event"):
        ICPRuleSurvival().fit(frame, ("time", "censored"))
    assert (
        ICPRuleSurvival(pos_label=False, max_rules=8).fit(frame, ("time", "censored")).model_.terms
        == model("survival").terms
    )
    three = patients().with_columns(status=(pl.col("status") == "dead") * (1 + pl.col("smoker")))
    with pytest.raises(InputError, match="holds 0, 1, 2. Say which is the event"):
        fitted(three)
    found = fitted(three, pos_label=2, censored=[0, 1]).model_
    assert "A row with status = 0 or 1 is censored" in " ".join(str(found).split())


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64])
def test_zero_can_be_the_event(dtype):
    frame, usual = patients().with_columns((pl.col("status") == "alive").cast(dtype)), fitted().model_
    found, changes = fitted(frame, pos_label=0).model_, [icpath.AddFeature("centre")]
    assert found.terms == usual.terms
    assert icpath.refit(found, frame, changes=changes).terms == icpath.refit(usual, patients(), changes=changes).terms
    with pytest.raises(InputError, match="holds booleans, but in training 0 was the event"):
        icpath.refit(found, frame.cast({"status": pl.Boolean}))


def test_other_codes_than_those_of_training_are_read_only_if_they_leave_no_doubt():
    dead = pl.col("status") == "dead"
    flags, in_r = patients().with_columns(dead.cast(int)), fitted(patients().with_columns(dead + 1)).model_
    usual = icpath.refit(model("survival"), patients()).terms
    assert icpath.refit(model("survival"), flags).terms == usual
    assert icpath.refit(model("survival"), patients().with_columns(dead)).terms == usual
    with pytest.raises(InputError, match="holds 0, but in training it held 1, 2"):
        icpath.refit(in_r, flags)


@pytest.mark.parametrize(("role", "name"), [("entry", "entry"), ("strata", "centre")])
@pytest.mark.parametrize("call", [icpath.refit, icpath.audit])
def test_rows_without_the_entry_or_the_strata_are_told_why_they_are_needed(call, role, name):
    with pytest.raises(InputError, match=f"The model has {role}='{name}', but these rows lack that column"):
        call(model("strata"), patients().drop(name))


def test_every_form_of_the_target_gives_the_same_model():
    frame = patients().with_columns(pl.col("status") == "dead")
    X, time, event = frame.select(FEATURES), frame["time"].to_numpy(), frame["status"].to_numpy()
    forms = [
        np.rec.fromarrays([event, time], names="status,time"),
        frame.select("time", "status"),
        frame.select("time", "status").to_pandas(),
        np.c_[time, event],
        (time, event),
        frame.select(pl.duration(days="time"), "status"),
    ]
    for y in forms:
        found = ICPRuleSurvival(max_rules=8).fit(X, y)
        assert_array_equal(found.survival(X, [30]), model("survival").survival(X, [dt.timedelta(30)]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": -1.0}, "The time 'time' is negative in 2 rows: 3, 8"),
        ({"time": None}, "The time 'time' is missing in 2 rows: 3, 8"),
        ({"time": np.inf}, "is infinite in 2 rows: 3, 8"),
        ({"status": None}, "The event 'status' is missing in 2 rows: 3, 8"),
        ({"entry": 999.0}, "The entry 'entry' comes after the exit 'time' in 2 rows: 3, 8"),
        ({"entry": 5.0, "time": 5.0, "status": "dead"}, "at the very entry in 2 rows"),
        ({"centre": None}, "The stratum 'centre' is missing in 2 rows: 3, 8"),
    ],
)
@pytest.mark.parametrize("lazy", [False, True])
def test_a_wrong_row_is_named(change, message, lazy):
    chosen = pl.int_range(pl.len()).is_in([2, 7])
    frame = patients().with_columns(
        pl.when(chosen).then(pl.lit(value)).otherwise(name).alias(name) for name, value in change.items()
    )
    with pytest.raises(InputError, match=message):
        fitted(frame.lazy() if lazy else frame, entry="entry", strata="centre")


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ("time", "requires y to be passed as the names of two columns"),
        (("status", "time"), "Give the time first"),
        (("age", "time"), "Give the time first"),
        (("time", "never"), "There are no events: in every row 'never' is 0"),
        (("day", "status"), "holds dates"),
    ],
)
def test_a_wrong_target_says_why(y, message):
    with pytest.raises(InputError, match=message):
        ICPRuleSurvival().fit(patients().with_columns(never=0, day=dt.date(2020, 1, 1)), y)


def test_nothing_is_guessed_past_the_last_follow_up():
    frame, found = patients(), model("strata")
    last = frame.group_by("centre").agg(pl.max("time")).sort("time").row(0)
    has_ended = frame.select(pl.max("time").over("centre") == last[1]).to_series()
    with pytest.warns(DataWarning, match=f"Follow-up ended at {last[1]:g} in a stratum"):
        curves = found.survival(frame, [0, last[1], last[1] + 0.5])
    assert_array_equal(np.isnan(curves).any(axis=1), has_ended)
    assert not has_ended.all()
    assert (curves[:, 0] == 1).all() and not np.isnan(curves[:, 1]).any()
    with pytest.raises(InputError, match="has baselines only for 'north'"):
        found.survival(frame.with_columns(centre=pl.lit("east")), 10)
    with pytest.raises(InputError, match="none missing or below 0"):
        found.survival(frame, [-1])
    with pytest.raises(InputError, match="lies past the last follow-up"):
        found.presented(horizons=[1000])


@pytest.mark.parametrize("kind", ["survival", "strata", "strata_points"])
def test_the_curves_are_the_same_after_loading(kind, tmp_path):
    model(kind).save(tmp_path / "model.json")
    loaded = icpath.load(tmp_path / "model.json")
    assert loaded == model(kind)
    assert_array_equal(loaded.survival(patients(), [5, 50]), model(kind).survival(patients(), [5, 50]))


def test_a_long_baseline_is_thinned_and_the_smaller_models_have_their_own():
    frame = patients(70_000, whole_days=False)
    estimator = fitted(frame, max_rules=2)
    time, event, _, _ = columns(frame)
    order = np.argsort(-time)
    assert_allclose(coefs(icpath.refit(estimator.model_, frame)), coefs(estimator.model_), atol=1e-6)
    for found, near in zip(estimator.path_, [3e-3, 3e-3, 2e-4], strict=True):
        risks = np.exp(found.score(frame))
        hazards = (event[order] / risks[order].cumsum())[::-1].cumsum()
        assert_allclose(found.survival(frame[0], np.sort(time))[0], np.exp(-hazards * risks[0]), atol=near)
    assert len(pickle.dumps(estimator.model_)) < 500_000


def test_a_stream_gives_the_model_of_its_rounded_times(monkeypatch):
    frame = patients(3000, whole_days=False).with_columns(pl.col("time") + 100)
    monkeypatch.setattr("icpath.tables.lazy.BATCH_CELLS", 1)
    streamed = fitted(frame.lazy(), entry="entry", strata="centre", max_rules=6).model_
    rounded = frame.with_columns((pl.col("time") * 10).ceil() / 10)
    refitted = icpath.refit(streamed, rounded)
    assert_allclose(streamed.survival(frame, [120, 150]), refitted.survival(frame, [120, 150]), atol=1e-5)
    assert "rounded up to 4 significant digits" in str(streamed) and "rounded" not in str(refitted)
    assert streamed.survival(frame.lazy(), [120, 150]).collect().columns == ["survival_120", "survival_150"]


def test_dask_partitions_give_the_model_of_the_whole():
    import dask.dataframe as dd

    frame = patients().select(*FEATURES, "centre", "time", "status").sort("status", "centre")
    options = {"strata": "centre", "max_rules": 6, "candidates": {"age": [40, 50, 60, 70], "marker": [1, 1.5, 2]}}
    found = ICPRuleSurvival(**options).fit(dd.from_pandas(frame.to_pandas(), npartitions=4), ("time", "status"))
    assert_allclose(
        found.survival(frame, [20, 60]), fitted(frame, **options).model_.survival(frame, [20, 60]), atol=1e-6
    )
    assert "rounded" not in str(found.model_)


def test_the_threads_change_nothing():
    frame = patients(40_000)
    one, two = (fitted(frame, n_jobs=count, entry="entry", max_rules=5).model_ for count in (1, 2))
    assert one == two


def test_it_works_in_pipelines_and_searches():
    frame = patients().with_columns(pl.col("status") == "dead")
    X, y = frame.select("age", "marker").to_numpy(), frame.select("status", "time").to_numpy(structured=True)
    pipeline = make_pipeline(StandardScaler(), ICPRuleSurvival())
    search = GridSearchCV(pipeline, {"icprulesurvival__max_rules": [0, 5]}, cv=3).fit(X, y)
    assert search.cv_results_["mean_test_score"][0] == 0.5 < 0.55 < search.best_score_
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))
    table = frame.to_pandas()
    scores = cross_val_score(ICPRuleSurvival(strata="centre"), table[[*FEATURES, "centre"]], table[["time", "status"]])
    assert scores.min() > 0.6
