"""Each kernel against a plain NumPy twin, at lengths on both sides of its blocks and chunks."""

import itertools
import re

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracle import KINKED, OPTIONS, SMOOTH, draw_target, row_losses
from scipy import optimize, sparse

from icpath import _kernels
from icpath.losses.choice import choose_loss
from icpath.model.packing import ALWAYS, NO_RULES, Fractions, PackedRules, SlotSet
from icpath.threads import limit_threads

seeds = st.integers(0, 2**32 - 1)
lengths = st.sampled_from([0, 1, 7, 63, 64, 65, 1023, 1025, 5000, 70_001])


def random_rules(rng, rows, count, features=5, width=9):
    """Bins, rules on them, and which rules hold where."""
    bins = rng.integers(0, width, (features, rows), dtype=np.uint8)
    masks = rng.random((count, 2, width)) < 0.6
    places, paired = rng.integers(0, features, (count, 2)), rng.random(count) < 0.5
    bits = [[sum(1 << int(slot) for slot in np.flatnonzero(mask)) for mask in pair] for pair in masks]
    rules = PackedRules.of(
        [list(map(SlotSet, places[k].tolist(), bits[k]))[: 1 + paired[k]] for k in range(count)]
    ).words
    holds = [masks[k, 0][bins[places[k, 0]]] & (masks[k, 1][bins[places[k, 1]]] | ~paired[k]) for k in range(count)]
    return bins, rules, np.array(holds, dtype=float).reshape(count, rows)


@given(
    seeds,
    lengths,
    st.sampled_from([np.float32, np.float64]),
    st.sampled_from([0, 1, 5, 100, 250]),
    st.sampled_from("CF"),
)
def test_binning_is_a_sorted_search(seed, rows, dtype, count, order):
    rng = np.random.default_rng(seed)
    X = np.asarray(rng.normal(size=(rows, 3)).round(2), dtype=dtype, order=order)
    X[rng.random(X.shape) < 0.1] = rng.choice([np.nan, np.inf, -np.inf, -9])
    edges, special = np.unique(rng.normal(size=count).round(2)), [[], [-9.0], [0.0, -9.0]]
    out, ranges = np.empty((3, rows), dtype=np.uint8), np.empty((3, 256, 2))
    _kernels.bin_columns(list(X.T), [edges] * 3, special, [0, 1, 2], out, ranges)
    for values, codes, bins, own in zip(X.T.astype(float), special, out, ranges, strict=True):
        expected = np.searchsorted(edges, values)
        for place, code in enumerate(codes):
            expected[values == code] = len(edges) + 1 + place
        expected[np.isnan(values)] = len(edges) + 1 + len(codes)
        assert_array_equal(bins, expected)
        for slot in np.unique(bins[bins <= len(edges)]):
            assert tuple(own[slot]) == (values[bins == slot].min(), values[bins == slot].max())


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_long_columns_of_any_spread_are_binned_as_by_a_sorted_search(dtype, order):
    """From the fifth tile on, most values are looked up in a grid. Its cells must not hide a code or an extreme."""
    rng, rows = np.random.default_rng(0), 90_001
    plain = rng.normal(size=rows)
    columns = [plain, np.exp(4 * plain), plain.round(1), np.sort(plain), 1e6 + plain, plain * 1e-30, plain * 1e37]
    X = np.array([*columns, *rng.random((30, rows))], dtype=dtype, order="F" if order == "C" else "C").T
    edges = [np.unique(np.quantile(each.astype(float), np.linspace(0.01, 0.99, 200))) for each in X.T]
    special = [[float(each[7])] for each in X.T]
    X[rng.integers(0, rows, 300)] = X[7]
    X[rng.integers(0, rows, 300)] = rng.choice([np.nan, np.inf, -np.inf], (300, 1))
    out, ranges, ends = np.empty(X.T.shape, dtype=np.uint8), np.empty((37, 256, 2)), np.empty((37, 1, 2))
    _kernels.bin_columns(list(X.T), edges, special, range(37), plain_out := out.copy(), ends)
    _kernels.bin_columns(list(X.T), edges, special, range(37), out, ranges)
    assert_array_equal(out, plain_out)
    assert_array_equal(ends[:, 0].T, [np.nanmin(X, axis=0), np.nanmax(X, axis=0)])
    for values, own, (code,), bins, found in list(zip(X.T.astype(float), edges, special, out, ranges, strict=True))[:9]:
        expected = np.select([np.isnan(values), values == code], [len(own) + 2, len(own) + 1], own.searchsorted(values))
        assert_array_equal(bins, expected)
        least, greatest, known = np.full(256, np.inf), np.full(256, -np.inf), ~np.isnan(values)
        np.minimum.at(least, bins[known], values[known])
        np.maximum.at(greatest, bins[known], values[known])
        assert_array_equal(found.T, [least, greatest])


@given(seeds, lengths.filter(bool), st.sampled_from([np.float32, np.float64]), st.booleans(), st.integers(0, 3))
def test_a_profile_holds_the_weight_up_to_each_of_its_values(seed, rows, dtype, is_weighted, digits):
    rng = np.random.default_rng(seed)
    X, drawn = rng.normal(size=(rows, 6)).round(digits).astype(dtype), rng.integers(0, rows, min(rows, 3000))
    X[rng.random(X.shape) < 0.1] = np.nan
    _kernels.take_rows(list(X.T), drawn, block := np.empty((6, len(drawn)), dtype))
    assert_array_equal(block, X[drawn].T)
    block.sort()
    weights = rng.random(block.shape) if is_weighted else np.ones(block.shape)
    found, figures = np.empty((6, 2, 30)), np.empty((6, 3))
    _kernels.profile_sorted(block.ravel(), weights.ravel() if is_weighted else None, [[1.0]] * 6, found, figures)
    for values, weight, (ends, totals), (size, _, least) in zip(block, weights, found, figures, strict=True):
        kept, ends = (values == values) & (values != 1), ends[: int(size)]
        distinct = np.unique(values[kept])
        assert least == distinct.min(initial=np.inf) and set(distinct[-1:]) <= set(ends) <= set(distinct.tolist())
        assert len(ends) == len(distinct) or len(distinct) > 30
        assert_allclose(totals[: int(size)].cumsum(), [weight[kept & (values <= end)].sum() for end in ends])


@given(seeds, lengths, st.integers(0, 40))
def test_rule_scores_and_moments_are_matrix_products(seed, rows, count):
    rng = np.random.default_rng(seed)
    bins, rules, holds = random_rules(rng, rows, count)
    coef, offset, values = rng.normal(size=count), rng.normal(size=rows), rng.random((rows, 2))
    scores, sums, gram = np.empty(rows), np.empty((count, 2)), np.empty((count, count))
    _kernels.rule_scores(bins, rules, coef, 0.5, offset, scores)
    _kernels.rule_moments(bins, rules, values, sums, gram)
    assert_allclose(scores, 0.5 + offset + coef @ holds, atol=1e-12)
    assert_allclose(sums, holds @ values)
    assert_allclose(gram, holds * values[:, 1] @ holds.T)


@given(seeds, st.sampled_from([300, 9000]), st.integers(1, 45))
def test_moments_of_nested_and_repeated_thresholds_are_matrix_products(seed, rows, count):
    rng = np.random.default_rng(seed)
    bins, values = rng.integers(0, 40, (2, rows), dtype=np.uint8), rng.random((rows, 2))
    features, is_low = rng.integers(0, 2, count), rng.random((count, 1)) < 0.9
    masks = (np.arange(256) < rng.integers(0, 41, (count, 1))) == is_low
    holds = np.take_along_axis(masks, bins[features], axis=1)
    sums, gram = np.empty((count, 2)), np.empty((count, count))
    _kernels.rule_moments(bins, PackedRules.of_singles(features, masks).words, values, sums, gram)
    assert_allclose(sums, holds @ values)
    assert_allclose(gram, holds * values[:, 1] @ holds.T)


@given(seeds, st.sampled_from([300, 9000]), st.integers(1, 45))
def test_moments_of_bands_that_exclude_one_another_are_matrix_products(seed, rows, count):
    rng = np.random.default_rng(seed)
    bins, values = rng.integers(0, 40, (2, rows), dtype=np.uint8), rng.random((rows, 2))
    features, lows = rng.integers(0, 2, count), rng.integers(0, 40, (count, 1))
    masks = (np.arange(256) >= lows) & (np.arange(256) < lows + rng.choice([0, 1, 1, 1, 3, 40], (count, 1)))
    holds = np.take_along_axis(masks, bins[features], axis=1)
    sums, gram = np.empty((count, 2)), np.empty((count, count))
    _kernels.rule_moments(bins, PackedRules.of_singles(features, masks).words, values, sums, gram)
    assert_allclose(sums, holds @ values)
    assert_allclose(gram, holds * values[:, 1] @ holds.T)


@given(seeds, st.sampled_from([4500, 40_000]), st.booleans())
def test_histograms_of_columns_that_share_a_byte_are_bin_counts(seed, rows, are_events):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 3, 16, 17, 127, 128, 129, 256], (14, 1))
    bins = rng.integers(0, sizes, (14, rows)).astype(np.uint8)
    bins[rng.integers(14), rng.integers(rows)] = rng.integers(256)  # a rare level, met in one chunk only
    values = np.c_[np.ones(rows), rng.random(rows) < 0.3] if are_events else rng.random((rows, 2))
    _kernels.histograms(bins, np.arange(14), values, found := np.empty((14, 256, 2)))
    assert_allclose(found.transpose(0, 2, 1), [[np.bincount(own, each, 256) for each in values.T] for own in bins])


@given(seeds, lengths, st.sampled_from([np.int8, np.int16, np.int32, np.int64, np.uint8]), st.booleans())
def test_passes_over_codes_are_lookups_and_bin_counts(seed, rows, dtype, weighted):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0 if dtype is np.uint8 else -1, 100, 2 * rows).astype(dtype)[::2]
    for values in (rng.permutation(101).astype(each) for each in (np.uint8, np.int32)):
        _kernels.recode(codes, values, found := np.empty(rows, values.dtype))
        assert_array_equal(found, values[codes])
    weight, copies = rng.uniform(0.5, 2, (2, rows)) if weighted else np.ones((2, rows))
    given_weight, given_copies = (weight, copies) if weighted else (None, None)
    totals, derivatives = rng.random(rows), rng.random((rows, 2))
    _kernels.code_weights(codes, given_weight, weights := np.empty(101))
    _kernels.level_sums(
        codes, given_weight, given_copies, totals, derivatives, 0.3, 0.7, sums := np.empty((101, 8)), weighted
    )
    totals += derivatives[:, 0] if weighted else 0
    g = derivatives[:, 0] - 0.3 * derivatives[:, 1]
    h = np.maximum(derivatives[:, 1] - 0.7 * g, 0)
    by_row = weight, totals, g, h, g**2 / copies, g * h / copies, h**2 / copies, g**4 / copies**3
    assert_allclose(sums.T, [np.bincount(codes % 101, each, 101) for each in by_row], atol=1e-9)
    assert_allclose(weights, sums[:, 0])


@pytest.mark.parametrize("loss", OPTIONS)
@given(seeds, lengths.filter(lambda rows: rows > 1))
def test_derivatives_under_rules_are_those_at_their_scores(loss, seed, rows):
    rng = np.random.default_rng(seed)
    bins, rules, holds = random_rules(rng, rows, 27)
    coef, offset, named = rng.normal(size=27) / 5, rng.normal(size=rows), choose_loss(loss, **OPTIONS[loss])
    scores = 0.5 + offset + coef @ holds
    y, by_row = draw_target(loss, scores / 3, rng), np.empty((rows, 2))
    sums = _kernels.rule_derivatives(named.code, y, None, bins, rules, coef, 0.5, offset, None, by_row)
    assert sums[0] == pytest.approx(row_losses(loss, y, scores).sum(), rel=1e-10)
    assert_allclose(by_row, named.derivatives(y, np.ones(rows), scores)[0], atol=1e-9)


@pytest.mark.parametrize("score", [0.0, 1e-3, 40.0, 600.0])
def test_a_pooled_log_loss_neither_overflows_nor_loses_small_terms(score):
    sums = choose_loss("log_loss").derivatives(np.ones(3000), None, np.full(3000, score))[1]
    assert sums.loss == pytest.approx(3000 * np.log1p(np.exp(-score)), rel=1e-13, abs=0)


@given(seeds, lengths, st.integers(1, 11))
def test_histograms_are_bin_counts_at_any_thread_count(seed, rows, features):
    rng = np.random.default_rng(seed)
    bins = rng.integers(0, 9, (features, rows), dtype=np.uint8)
    values, chosen, found = rng.normal(size=(rows, 2)), rng.permutation(features)[: features // 2 + 1], []
    for threads in (1, 3):
        found.append(np.empty((len(chosen), 9, 2)))
        with limit_threads(threads):
            _kernels.histograms(bins, chosen, values, found[-1])
    expected = [[np.bincount(bins[place], column, 9) for column in values.T] for place in chosen]
    assert_allclose(found[0], np.transpose(expected, (0, 2, 1)), atol=1e-9)
    assert_array_equal(*found)


@pytest.mark.parametrize("rows", [900, 5000, 250_000])
@pytest.mark.parametrize("stranger", [(1, 1), (1, 0.5), (2, 1), (1, -1)])
def test_histograms_of_events_are_exact_whether_or_not_one_row_is_something_else(rows, stranger):
    rng = np.random.default_rng(rows)
    bins = rng.integers(0, 256, (113, rows), dtype=np.uint8)
    bins[0] = 255  # the most that one bin can be asked to count
    values = np.stack([np.ones(rows), rng.random(rows) < 0.9], axis=1)
    values[rows // 3] = stranger
    _kernels.histograms(bins, np.arange(113), values, found := np.empty((113, 256, 2)))
    assert_array_equal(
        found, np.transpose([[np.bincount(own, each, 256) for each in values.T] for own in bins], (0, 2, 1))
    )


@pytest.mark.parametrize("loss", OPTIONS)
@given(seeds, lengths.filter(lambda rows: rows > 1))
def test_losses_and_their_derivatives(loss, seed, rows):
    rng = np.random.default_rng(seed)
    scores, change, weight = rng.normal(size=rows) * 3, rng.normal(size=rows), rng.random(rows)
    y, named = draw_target(loss, scores / 3, rng), choose_loss(loss, **OPTIONS[loss])
    by_row, sums = named.derivatives(y, weight, scores)
    assert sums[0] == pytest.approx(weight @ row_losses(loss, y, scores), rel=1e-10)
    ahead, behind = (row_losses(loss, y, scores + step) for step in (1e-9, -1e-9))
    assert np.mean(np.isclose(by_row[:, 0], weight * (ahead - behind) / 2e-9, rtol=1e-3, atol=1e-4)) > 0.999
    if loss in SMOOTH:
        slopes = [named.derivatives(y, weight, scores + step)[0][:, 0] for step in (1e-8, -1e-8)]
        assert (
            np.mean(np.isclose(by_row[:, 1], (slopes[0] - slopes[1]) / 2e-8, rtol=1e-3, atol=1e-5)) > 0.999
            or loss == "huber"
        )
        there = named.derivatives(y, weight, scores + 0.3 * change)
        expected = there[1][0], there[0][:, 0] @ change, there[0][:, 1] @ change**2
        assert_allclose(_kernels.along(named.code, y, weight, scores, change, 0.3), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("loss", KINKED)
@given(seeds, st.integers(2, 300), st.sampled_from([0.1, 2.0, 1e6]), st.sampled_from([0.0, 5.0]))
def test_kink_search_finds_the_least_point(loss, seed, rows, limit, curvature):
    rng = np.random.default_rng(seed)
    scores, change, weight = rng.normal(size=rows).round(1), rng.normal(size=rows).round(1), rng.random(rows)
    y = draw_target(loss, scores + change, rng)

    def height(step):
        return weight @ row_losses(loss, y, scores + step * change) + curvature * step**2 / 2

    step = _kernels.kink_search(
        choose_loss(loss, **OPTIONS[loss]).code, y, weight, scores, change, limit, 0.0, curvature
    )
    kinks = ((0.7 * (2 * y - 1) if loss == "hinge" else y) - scores)[change != 0] / change[change != 0]
    trials = np.r_[0, limit, kinks, np.linspace(0, 3, 500)].clip(0, limit)
    assert 0 <= step <= limit
    assert height(step) <= min(map(height, trials)) + 1e-9


@given(
    seeds, lengths, st.sampled_from([np.float64, np.float32, np.int8, np.uint8]), st.sampled_from([np.int32, np.int64])
)
def test_dense_and_sparse_products(seed, rows, dtype, index_type):
    rng = np.random.default_rng(seed)
    X = (rng.integers(0, 100, (rows, 13)) * (rng.random((rows, 13)) < 0.3)).astype(dtype)
    vector, by_row, exact = rng.normal(size=13), rng.random(rows), X.astype(float)
    packed = sparse.csr_array(X)
    held = _kernels.sparse_rows(packed.data, packed.indices.astype(index_type), packed.indptr.astype(index_type), 13)
    chosen, moments = np.array([1, 4, 12]), np.array([by_row @ (exact - vector) ** power for power in (1, 2)]).T
    for call, expected in [
        (lambda out: _kernels.dot_lines(X, vector, out), exact @ vector),
        (lambda out: _kernels.add_lines(X, by_row, out), by_row @ exact),
        (lambda out: _kernels.column_moments(X, True, vector, by_row, out), moments),
        (lambda out: _kernels.column_moments(X.T.copy(), False, vector, by_row, out), moments),
        (lambda out: held.times(vector, out), exact @ vector),
        (lambda out: held.transpose_times(by_row, True, out), by_row @ exact**2),
        (lambda out: held.gram(by_row, chosen, out), exact[:, chosen].T * by_row @ exact[:, chosen]),
    ]:
        call(out := np.empty(expected.shape))
        assert_allclose(out, expected, rtol=1e-10, atol=1e-9)


@given(seeds, lengths, st.integers(1, 19), st.integers(0, 4))
def test_products_with_numbers_and_codes(seed, rows, lines, features):
    rng = np.random.default_rng(seed)
    numbers, centres, weight = rng.normal(size=(lines, rows)), rng.normal(size=lines), rng.random(rows)
    levels, tables = np.array([0, 1, 7, 255], dtype=np.uint8), rng.normal(size=(features, 256))
    codes = rng.choice(levels, (features, rows))
    _kernels.add_by_codes(codes, tables, out := weight.copy())
    assert_allclose(out, weight + np.take_along_axis(tables, codes, axis=1).sum(axis=0), atol=1e-12)
    _kernels.sum_by_codes(codes, weight, out := np.empty((features, 256)))
    assert_allclose(out, np.reshape([np.bincount(own, weight, 256) for own in codes], (features, 256)))

    exact = np.vstack([numbers - centres[:, None], *(own == levels[:, None] for own in codes)])
    places = np.append(np.arange(lines), lines + 256 * np.arange(features)[:, None] + levels)
    chosen, positions = rng.permutation(len(exact))[: rng.integers(len(exact)) + 1], np.full(lines + 256 * features, -1)
    positions[places[chosen]] = np.arange(len(chosen))
    _kernels.coded_gram(numbers, centres, codes, positions, weight, out := np.empty((len(chosen), len(chosen))))
    assert_allclose(out, exact[chosen] * weight @ exact[chosen].T, rtol=1e-10, atol=1e-9)


@given(seeds, lengths, st.integers(1, 6))
def test_top_costs_is_a_stable_sort(seed, rows, top):
    rng = np.random.default_rng(seed)
    bins, rules, holds = random_rules(rng, rows, 12)
    coef, owners, baseline = (
        rng.integers(-2, 3, 12).astype(float),
        rng.integers(0, 5, 12),
        rng.integers(-1, 2, 5).astype(float),
    )
    values, added = rng.normal(size=(5, rows)), rng.integers(-2, 3, (5, rows)).astype(float) if seed % 2 else None
    places, out = np.empty((top, rows), dtype=np.uint32), np.empty((2, top, rows))
    _kernels.top_costs(bins, list(values), rules, coef, owners, added, baseline, places, out)
    costs = np.array([(coef * (owners == place)) @ holds - baseline[place] for place in range(5)] + [np.zeros(rows)])
    costs[:5] += 0 if added is None else added
    order = np.argsort(-costs, axis=0, kind="stable")[:top]
    counts = np.take_along_axis(costs, order, 0) > 0
    assert_array_equal(places // 256, np.where(counts, order, 5))
    assert_array_equal(out[0], np.where(counts, np.take_along_axis(costs, order, 0), np.nan))
    assert_array_equal(out[1], np.where(counts, np.take_along_axis(values, order % 5, 0), np.nan))


@given(seeds, lengths)
def test_census_counts_bytes(seed, length):
    text = np.random.default_rng(seed).choice(list(b',"\n\x00001a'), length).astype(np.uint8)
    raw = text.tobytes()
    expected = [raw.count(b","), raw.count(b'"'), raw.count(b"\0"), len(re.findall(rb'(?<![^,"\n])0[0-9]', raw))]
    *counts, untidy = _kernels.census(text, ord(","), ord('"'))
    assert counts == expected
    assert bool(untidy) == bool(re.search(rb'(?<![^,"\n])\0|\0(?![^,"\n])|""', raw))


@given(seeds)
def test_scan_picks_the_best_cut_that_agrees_with_its_base_rate(seed):
    rng = np.random.default_rng(seed)
    width, ridge = 13, 2.0
    slopes = np.stack([rng.normal(size=width) * 5, rng.uniform(1, 9, width)], axis=1)
    totals = np.stack([rng.uniform(5, 30, width), rng.normal(size=width)], axis=1)
    slopes[-1] = totals[-1] = 0  # no missing values
    for pairs, column in ((slopes, 0), (totals, 1)):
        pairs[:-1, column] -= pairs[:-1, column].mean()
    (slope, curvature), (weight, excess) = slopes.cumsum(axis=0)[:-2].T, totals.cumsum(axis=0)[:-2].T
    gains = slope**2 / (2 * (curvature * (1 - curvature / slopes[:, 1].sum()) + ridge)) - 0.1
    gains[(slope * excess >= 0) | (np.minimum(weight, totals[:, 0].sum() - weight) < 40)] = -np.inf

    rules, signs, best = np.empty((1, 2, len(ALWAYS.words)), dtype=np.uint64), np.empty(1, dtype=np.int8), np.empty(1)
    layout = (
        np.array([[width - 1, 0, 0, 2]]),
        np.arange(width, dtype=np.uint8)[None],
        np.full((1, width), 2, dtype=np.int8),
        np.full((1, width), 0.1),
    )
    histograms = np.zeros(1, dtype=np.int64), slopes[None], totals[None], totals[None]
    count = _kernels.scan(
        histograms=histograms,
        given=(ALWAYS.words, 0),
        cuts=layout,
        least=(40.0, 0.0),
        active=(NO_RULES.words, np.zeros(0)),
        overall=(0.0, slopes[:, 1].sum(), 1.0, np.inf),
        shrinkage=(np.full(1, ridge), np.zeros(1)),
        limit=1,
        out=(rules, signs, np.empty((1, 3)), best),
    )
    assert count == np.isfinite(gains).any()
    if count:
        [[(_, bits, *_)]] = PackedRules(rules).conditions()
        assert (bits.bit_count() if bits & 1 else width - 1 - bits.bit_count()) == gains.argmax() + 1
        assert best[0] == pytest.approx(gains.max(), rel=1e-6, abs=1e-6)


@given(seeds, lengths.filter(bool), st.integers(1, 20))
def test_ramps_and_their_pairs_are_summed_to_within_a_byte_of_their_bins(seed, rows, count):
    rng, cuts = np.random.default_rng(seed), np.linspace(-2, 2, 9)
    values, bins, ranges = rng.normal(size=(3, rows)), np.empty((3, rows), dtype=np.uint8), np.empty((3, 256, 2))
    _kernels.bin_columns(list(values), [cuts] * 3, [[]] * 3, [0, 1, 2], bins, ranges)
    fractions = Fractions(np.zeros_like(bins), ranges)
    _kernels.find_fractions(list(values), [0, 1, 2], bins, ranges, fractions.by_row)

    def factor(place):
        first, last = rng.choice(len(cuts), 2, replace=False).tolist()
        slots = range(first + 1, len(cuts) + 1) if first < last else range(first + 1)
        bits = sum(1 << slot for slot in slots)
        if rng.random() < 0.3:
            return SlotSet(place, bits), np.isin(bins[place], slots).astype(float)
        shares = ((values[place] - cuts[first]) / (cuts[last] - cuts[first])).clip(0, 1)
        return SlotSet(place, bits, cuts[first], cuts[last]), shares

    terms = [list(map(factor, rng.choice(3, rng.integers(1, 3), replace=False).tolist())) for _ in range(count)]
    rules = PackedRules.of([[each for each, _ in term] for term in terms])
    exact = np.array([np.prod([shares for _, shares in term], axis=0) for term in terms])
    matrix = np.array([rules.scores(bins, own, fractions=fractions) for own in np.eye(count)])
    assert_allclose(matrix, exact, atol=2 / 255)
    pairs, products = rng.random((rows, 2)), np.empty((count, count))
    assert_allclose(rules.sums(bins, pairs, products, fractions), matrix @ pairs, rtol=1e-5, atol=1e-9)
    assert_allclose(products, matrix * pairs[:, 1] @ matrix.T, rtol=1e-5, atol=1e-9)

    chosen, totals, shares = rng.integers(0, 3, 2 * count), rng.normal(size=(rows, 2)), matrix[0]
    found = np.empty((2, 3, len(chosen), 10, 2))
    for threads, out in zip((1, 3), found, strict=True):
        with limit_threads(threads):
            _kernels.given_histograms(bins, chosen, pairs, totals, rules.words[:1], out, fractions)
    by_row = [pairs.T * [shares, shares**2], totals.T * shares, pairs.T * [0 * shares, shares * (1 - shares)]]
    expected = np.array([[[np.bincount(own, each, 10) for each in both] for own in bins] for both in by_row])
    assert_allclose(found[0], expected[:, chosen].swapaxes(2, 3), atol=1e-7)
    assert_array_equal(*found)


def test_best_subset_keeps_signs_and_usually_finds_the_exhaustive_best():
    hits = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(40, 8)) + 0.5 * rng.normal(size=(40, 1)), rng.normal(size=40)
        zeros, coef, groups = np.zeros(8), np.empty(8), np.repeat(np.arange(8), 2).reshape(8, 2)
        gain = _kernels.best_subset(
            X.T @ X, -X.T @ y, zeros, np.ones(8, np.int8), zeros, groups, np.zeros(8, np.int8), zeros, 1e-9, 3, 8, coef
        )
        assert coef.min() >= 0 and np.count_nonzero(coef) <= 3
        assert gain == pytest.approx((y @ y - np.sum((y - X @ coef) ** 2)) / 2, abs=1e-6)
        least = min(optimize.nnls(X[:, subset], y)[1] for subset in itertools.combinations(range(8), 3))
        hits += gain >= (y @ y - least**2) / 2 - 1e-6
    assert hits >= 36


@given(seeds, lengths, st.integers(2, 6), st.booleans())
def test_ordinal_derivatives_are_those_of_two_log_losses(seed, rows, classes, weighted):
    rng = np.random.default_rng(seed)
    places, scores, weight = rng.integers(0, classes, rows), rng.normal(size=rows) * 3, rng.integers(0, 3, rows) / 2
    weight, thresholds = weight if weighted else np.ones(rows), np.sort(rng.normal(size=classes - 1))
    by_class, by_row = np.empty((5, classes)), np.empty((rows, 2))
    sums = _kernels.ordinal_derivatives(
        1.0 * places, weight if weighted else None, scores, thresholds, by_class, by_row
    )
    ends = np.r_[-np.inf, thresholds, np.inf]
    above, below = (1 / (1 + np.exp(each)) for each in (ends[places] - scores, scores - ends[places + 1]))
    lines = weight * np.array([np.ones(rows), above - 1, above * (1 - above), 1 - below, below * (1 - below)])
    assert_allclose(by_class, [np.bincount(places, line, classes) for line in lines], atol=1e-8)
    assert_allclose(by_row, (lines[1:3] + lines[3:]).T, atol=1e-12)
    expected = -weight @ np.log(above * below), *by_row.sum(axis=0), weight @ (above - below) ** 2
    assert_allclose(sums, expected, atol=1e-8)


def test_wrong_shapes_and_indices_are_refused_at_the_binding():
    bins, rules, _ = random_rules(np.random.default_rng(0), 10, 2)
    values, stray = np.zeros((10, 2)), PackedRules.of([[SlotSet(5, 1)]]).words
    for call in [
        lambda: _kernels.rule_scores(bins, rules, np.zeros(3), 0.0, None, np.empty(10)),
        lambda: _kernels.rule_scores(bins, stray, np.zeros(1), 0.0, None, np.empty(10)),
        lambda: _kernels.histograms(bins, np.array([5]), values, np.empty((1, 9, 2))),
        lambda: _kernels.histograms(bins, np.array([0]), values[1:], np.empty((1, 9, 2))),
        lambda: _kernels.sparse_rows(np.ones(1), np.array([3]), np.array([0, 1]), 3),
        lambda: _kernels.ordinal_derivatives(np.full(1, 2.0), None, np.ones(1), np.ones(1), np.empty((5, 2)), None),
        lambda: _kernels.recode(np.array([0, 3]), np.zeros(3, np.uint8), np.empty(2, np.uint8)),
        lambda: _kernels.code_weights(np.array([-4]), None, np.empty(3)),
        lambda: _kernels.dot_lines(np.ones((2, 2)), np.ones(3), np.empty(2)),
    ]:
        with pytest.raises(ValueError):
            call()


@given(seeds, st.booleans())
def test_roundest_has_the_fewest_digits_that_divide_two_values(seed, left):
    rng = np.random.default_rng(seed)
    below, above = np.sort(rng.choice(np.arange(-3000, 3000) if seed % 2 else np.arange(900, 1100), 2, replace=False))
    allowed = np.arange(below, above) + left
    unit = next(unit for unit in (10**9, 1000, 500, 100, 50, 10, 5, 1) if (allowed % unit == 0).any())
    _kernels.roundest(np.array([below / 100]), np.array([above / 100]), left, out := np.empty((2, 1)))
    assert out[0, 0] in allowed[allowed % unit == 0] / 100


@given(seeds)
def test_best_steps_is_the_best_of_all_sets_of_cuts(seed):
    rng = np.random.default_rng(seed)
    bins = np.stack([rng.normal(size=8) * 3, rng.uniform(0.5, 2, 8)], axis=1)

    def gain(cuts):
        sums, masses = np.add.reduceat(bins, [0, *cuts]).T
        return (sums**2 / masses / 2).sum() - 2.0 * len(cuts) if masses.min() > 1.5 else -np.inf

    best = max((cuts for size in range(8) for cuts in itertools.combinations(range(1, 8), size)), key=gain)
    _kernels.best_steps(bins[None], np.array([2.0]), 1.5, out := np.empty((1, 2)))
    assert_allclose(out[0], [gain(best) - gain(()), len(best)], atol=1e-9)


@given(seeds)
def test_curve_gains_are_those_of_weighted_polynomial_fits(seed):
    rng = np.random.default_rng(seed)
    places, means, variances = np.linspace(-0.5, 0.5, 12), rng.normal(size=12), rng.uniform(0.5, 2, 12)
    misfits = [np.polyfit(places, means, degree, w=np.sqrt(variances), full=True)[1][0] for degree in range(4)]
    _kernels.curve_gains(np.column_stack([means * variances, variances])[None], places[None], out := np.empty((1, 3)))
    assert_allclose(out[0], -np.diff(misfits) / 2, atol=1e-9)


@given(seeds)
def test_best_bump_is_the_best_pair_of_cuts_with_opposite_signs(seed):
    rng = np.random.default_rng(seed)
    slopes, signs = (
        np.stack([rng.normal(size=5) * 4, rng.uniform(1, 2, 5)], axis=1),
        rng.integers(-1, 2, 5).astype(np.int8),
    )
    gains, total = [0.0], slopes.sum(axis=0)
    for first, second in itertools.combinations(range(4), 2):
        slope, mass = slopes[first + 1 : second + 1].sum(axis=0)
        slope -= mass * total[0] / total[1]
        if signs[first] * slope <= 0 <= signs[second] * slope:
            gains.append(slope**2 / (2 * mass * (1 - mass / total[1])) - 2)
    _kernels.best_bumps(
        slopes[None], np.ones((1, 5)), signs[None], np.ones((1, 5)), np.array([5]), 1.0, out := np.empty((1, 3))
    )
    assert out[0, 2] == pytest.approx(max(gains), abs=1e-6)
