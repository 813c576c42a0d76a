"""LazyFrames in batches, and polars in a forked process."""

import multiprocessing

import polars as pl
import pytest
import samples
from numpy.testing import assert_array_equal
from polars.testing import assert_frame_equal

from icpath import ICPRuleRegressor, InputError, read_table
from icpath.tables import lazy


def test_batches_are_the_rows_in_order_and_are_never_all_held(monkeypatch):
    monkeypatch.setattr(lazy, "BATCH_CELLS", 1)
    monkeypatch.delattr(pl.LazyFrame, "collect")
    frame = pl.DataFrame({"a": range(2500)})
    batches = list(lazy.frames_of(frame.lazy()))
    monkeypatch.undo()
    assert [each.height for each in batches] == [1000, 1000, 500]
    assert_frame_equal(pl.concat(batches), frame)


def test_a_query_that_fails_midway_gives_no_model():
    """Before 1.37, polars ended the batches there without a word."""
    sound = pl.LazyFrame({"x": range(30_000)}).with_columns(y=pl.col("x") % 7, x=pl.col("x").cast(pl.String))
    query = pl.concat([sound] * 8 + [sound.with_columns(x=pl.lit("oops"))]).with_columns(pl.col("x").cast(pl.Int64))
    with pytest.raises(pl.exceptions.InvalidOperationError, match="oops"):
        ICPRuleRegressor().fit(query, "y")


def in_a_fork(call):
    """The result, or the message of an InputError."""

    def child():
        try:
            theirs.send(call())
        except InputError as error:
            theirs.send(str(error))

    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=child)
    process.start()
    try:
        assert ours.poll(120), "the child hangs"
        return ours.recv()
    finally:
        process.kill()
        process.join()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
class TestAfterAFork:
    @pytest.mark.parametrize("text", [pl.String, pl.Categorical])
    def test_a_polars_frame_is_scored(self, text):
        model, frame = samples.model("binary"), pl.concat([samples.rows_for("").cast({"job": text})] * 30)
        assert_array_equal(in_a_fork(lambda: model.score(frame)), model.score(frame))

    def test_reading_a_file_is_refused(self):
        path = samples.EXAMPLES / "loans.csv"
        read_table(path)
        assert "'spawn'" in in_a_fork(lambda: read_table(path).height)
