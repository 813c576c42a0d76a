import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import msgspec
import numpy as np
import polars as pl
import pytest
import samples
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import icpath
from icpath import InputError
from icpath.rule_model import unwrap
from icpath.storage import files, format_3

SAVED = Path(__file__).parents[1] / "released" / "format_1"


@pytest.mark.parametrize("kind", samples.KINDS)
def test_a_model_survives_saving_and_pickling(kind, tmp_path):
    model = samples.model(kind)
    model.save(tmp_path / "model.json")
    for again in (icpath.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert again == model and str(again) == str(model)


@pytest.mark.parametrize("kind", [path.stem for path in sorted(SAVED.glob("*.json"))])
def test_files_of_format_1_open_whole_and_score_as_they_did(kind, tmp_path):
    """These files stand for those that users keep. They are never written again."""
    model, rows = icpath.load(SAVED / f"{kind}.json"), pl.read_parquet(SAVED / f"{kind}.parquet")
    assert_array_equal(model.score(rows, on_unseen="ignore").reshape(rows.height, -1), rows.select("^expected.*$"))
    model.save(tmp_path / "again.json")
    assert icpath.load(tmp_path / "again.json") == model


def saved_again(path, folder):
    """A stored model's document, and that of a copy. Beside the model are rows, with what each method gave for them."""
    model, rows = icpath.load(path), pl.read_parquet(path.with_suffix(".parquet"))
    for expected in rows.select("^expected .*$"):
        method = expected.name.removeprefix("expected ")
        found = getattr(model, method)(rows, *[[30, 90]] * (method == "survival"), on_unseen="ignore")
        assert_allclose(np.reshape(found, (rows.height, -1)), expected.to_numpy(), rtol=1e-12)
    assert str(model)
    model.save(folder / "again.json")
    return [json.loads(each.read_bytes())["model"] for each in (path, folder / "again.json")]


@pytest.mark.parametrize("path", sorted(SAVED.with_name("format_3").glob("*.json")), ids=lambda path: path.stem)
def test_files_of_format_3_open_whole_and_answer_as_they_did(path, tmp_path):
    before, after = saved_again(path, tmp_path)
    assert with_keys_of(before, after) == before


def test_each_kind_of_model_is_stored_in_the_newest_format():
    assert set(samples.KINDS) <= {path.stem for path in SAVED.with_name("format_3").glob("*.json")}


@pytest.mark.parametrize("path", sorted(SAVED.with_name("format_2").glob("*.json")), ids=lambda path: path.stem)
def test_files_of_format_2_open_whole_and_answer_as_they_did(path, tmp_path):
    before, after = saved_again(path, tmp_path)
    stepped, factor = before["limits"].pop("stepped"), before["limits"].pop("stepped_factor")
    assert {(each["feature"], each["decay"]) for each in after["limits"]["feature_ridges"]} == {
        (name, decay * factor) for name in stepped for decay in before["limits"]["ridge_decay"]
    }
    for each in before["left_out"]:
        each["reason"] = re.sub("a clear step that direction .*", "as a sign forbids a clear effect", each["reason"])
    assert with_keys_of(before, after) == before


def with_keys_of(old, new):
    """A document without the keys that a later format added."""
    if isinstance(old, dict):
        return {key: with_keys_of(old[key], new[key]) for key in old}
    if isinstance(old, list):
        return [with_keys_of(*both) for both in zip(old, new, strict=True)]
    return new


def test_loading_and_scoring_import_neither_scikit_learn_nor_matplotlib():
    code = f"import icpath, sys; print(icpath.load({str(SAVED / 'empty.json')!r}).score({{}}), *sys.modules)"
    assert not {"sklearn", "matplotlib", "pandas"} & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )


def edited(change):
    document = json.loads((SAVED / "binary.json").read_bytes())
    change(document)
    return json.dumps(document).encode()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"", "not JSON"),
        (lambda: pickle.dumps(os.getcwd), "not JSON"),
        (lambda: b'{"learner": {}}', "not an icpath model"),
        (lambda: (SAVED / "binary.json").read_bytes()[:900], "cut short"),
        (lambda: b"[" * 100_000, "nested more than 32 deep"),
        (lambda: b" " * (files.MOST_BYTES + 1), "larger than 64 MiB"),
        (lambda: edited(lambda each: each.update(format_version=4)), "format 4, from a newer icpath.*Upgrade icpath"),
        (lambda: edited(lambda each: each["model"].update(intercept=1.0)), "does not match its checksum"),
        (lambda: edited(lambda each: each["model"].update(intercept=float("nan"))), "NaN is not finite"),
        (
            lambda: edited(lambda each: each["model"]["rules"][0].pop("coef")),
            r"missing required field `coef`.*rules\[0\]",
        ),
        (lambda: edited(lambda each: each["model"]["features"].pop(0)), "term 1 does not fit"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(content, message, tmp_path):
    (tmp_path / "bad.json").write_bytes(content())
    with pytest.raises(InputError, match=f"bad.json .*{message}"):
        icpath.load(tmp_path / "bad.json")


def test_reformatting_a_file_does_no_harm():
    text = json.dumps(json.loads((SAVED / "awkward.json").read_bytes()), indent=4, sort_keys=True).replace("\n", "\r\n")
    assert files.parse(text.encode("utf-16"))[0].rules == icpath.load(SAVED / "awkward.json").rules


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2,
    255,
    10**400,
    0.0,
    1e308,
    -1e308,
    1e-320,
    "",
    "in",
    "date",
    "hinge",
    "\ud800",
    [],
    [0],
    {},
]


@given(st.sampled_from(samples.KINDS), st.integers(0, 2**32 - 1))
def test_fuzzed_files_with_a_true_checksum_are_refused_or_work(kind, seed):
    rng, rows = np.random.default_rng(seed), samples.hard_frame(kind)
    original = json.dumps(
        {"format": files.FORMAT, "format_version": 2, "model": files.content_of(unwrap(samples.model(kind)))}
    )
    if (SAVED / f"{kind}.json").exists() and seed % 2:
        original, rows = (SAVED / f"{kind}.json").read_bytes(), pl.read_parquet(SAVED / f"{kind}.parquet")
    for _ in range(10):
        document = json.loads(original)
        places = list(_places(document["model"]))
        places = (
            [each for each in places if each[1] not in ("weight", "exposure", "totals")]
            if rng.random() < 0.7
            else places
        )
        for holder, key in (places[place] for place in rng.integers(len(places), size=rng.integers(1, 3))):
            other, name = places[rng.integers(len(places))]
            holder[key] = json.loads(
                json.dumps(VALUES[rng.integers(len(VALUES))] if rng.random() < 0.7 else other[name])
            )
        document["checksum"] = files.checksum(document["model"])
        try:
            model = icpath.RuleModel(*files.parse(json.dumps(document).encode()))
        except InputError as refusal:
            assert str(refusal).startswith("is a damaged model: ")
            continue
        assert str(model) and model.table().height and icpath.export_model(model, "python")
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                scores = model.score(rows, on_unseen="ignore")
            assert np.isfinite(scores).all() or model.rules != model.terms  # a slope of 1e308 may overflow
            assert icpath.export_model(model, "sql")
        except InputError as refusal:  # a sound model of other columns than these
            assert re.search(
                "data lacks|in training, but now|must be positive|must hold numbers|SQL cannot hold", str(refusal)
            )


@pytest.mark.parametrize("kind", samples.KINDS)
def test_a_saved_file_obeys_the_schema_in_the_manual(kind, tmp_path):
    schema = json.loads((Path(__file__).parents[2] / "docs" / "reference" / "format-3.schema.json").read_text())
    assert schema == msgspec.json.schema(format_3.Model)
    samples.model(kind).save(tmp_path / "model.json")
    jsonschema.validate(json.loads((tmp_path / "model.json").read_bytes())["model"], schema)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError("disk full")

    (tmp_path / "model.json").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        samples.model("empty").save(tmp_path / "model.json")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("model.json", "old")]
