// Ramps on binned rows. A row's bin and its fraction give its value to 1/255 of the bin's range.
#include <optional>

#include "kernels.hpp"

namespace icpath {
namespace {

// Rows of a dense block. Fifty columns of them, plain and weighted, stay in the second-level cache.
constexpr Index kDense = 512;
// Each sum is kept as this many partial sums, whatever the width of the processor's vectors.
constexpr Index kLanes = 8;
constexpr Index kStride = kDense + 8;  // keeps the columns in different cache sets

// Adds the products of four columns with one other to a matrix of `size` columns.
ICPATH_WIDE void add_products(const double* __restrict four, const double* __restrict other, Index count, Index size,
                              double* __restrict out) {
    double sums[4][kLanes] = {};
    for (Index i = 0; i < count; i += kLanes) {
#pragma GCC unroll 4
        for (int a = 0; a < 4; ++a)
#pragma GCC unroll 1
            for (int lane = 0; lane < kLanes; ++lane) sums[a][lane] += four[a * kStride + i + lane] * other[i + lane];
    }
    for (int a = 0; a < 4; ++a) {
        const double* own = sums[a];
        out[a * size] += ((own[0] + own[4]) + (own[2] + own[6])) + ((own[1] + own[5]) + (own[3] + own[7]));
    }
}

ICPATH_WIDE void multiply(const double* first, const double* second, Index count, double* __restrict out) {
    for (Index i = 0; i < count; ++i) out[i] = first[i] * second[i];
}

// Sums that one instruction adds together.
template <int Count>
struct alignas(8 * Count) Sums {
    double each[Count] = {};
    Sums& operator+=(const Sums& other) {
        Sums total;
        for (int k = 0; k < Count; ++k) total.each[k] = each[k] + other.each[k];
        return *this = total;
    }
};

// From one column's table to the next. The padding keeps equal bins out of the same cache set.
constexpr Index kTable = 256 + 8;

// Adds each value to the bins of its row in some columns.
template <int Columns, class T>
ICPATH_WIDE void add_to_bins(const Bin* const* columns, const std::uint16_t* rows, const T* __restrict values,
                             Index count, T* __restrict tables) {
    std::array<const Bin*, Columns> bins;
    std::copy_n(columns, Columns, bins.begin());
    for (Index i = 0; i < count; ++i) {
        const T value = values[i];
        for (int c = 0; c < Columns; ++c) tables[c * kTable + bins[c][rows[i]]] += value;
    }
}

// So many columns at a time, whose tables stay in the first-level cache.
template <int Columns, class T>
void add_to_columns(const Bin* const* columns, Index n_columns, const std::uint16_t* rows, const T* values, Index count,
                    T* tables) {
    for (; n_columns >= Columns; n_columns -= Columns, columns += Columns, tables += Columns * kTable)
        add_to_bins<Columns>(columns, rows, values, count, tables);
    if constexpr (Columns > 1) add_to_columns<Columns - 1>(columns, n_columns, rows, values, count, tables);
}

// As given_histograms, for a range of rows. A step has four sums, and a ramp five.
template <bool IsRamp>
void add_given(const Bins& bins, const std::int64_t* features, Index n_features, const Pair* derivatives,
               const Pair* totals, const Rule& given, Index begin, Index end, Index width, Pair* out) {
    constexpr Index kRun = 4 * kBlock;  // rows whose values stay in the second-level cache for all columns
    const Matcher matcher(bins, given);
    std::optional<Product> ramp;
    if (IsRamp) ramp.emplace(bins, given);
    std::vector<Sums<IsRamp ? 8 : 4>> tables(n_features * kTable), values(std::min(kRun, end - begin));
    std::vector<double> shares(values.size());
    std::vector<const Bin*> columns(n_features);
    for (Index row = begin; row < end; row += kRun) {
        const Index count = std::min(kRun, end - row);
        for (Index f = 0; f < n_features; ++f) columns[f] = bins.column(features[f]) + row;
        Bin holds[kRun] = {};
        std::uint16_t rows[kRun];
        Index held = 0;
        for (Index i = 0; i < count; i += kBlock) matcher.mark(row + i, std::min(kBlock, count - i), 1, holds + i);
        for (Index i = 0; i < count; ++i) rows[held] = std::uint16_t(i), held += holds[i];
        if (IsRamp) ramp->fill(row, count, shares.data());
        for (Index k = 0; k < held; ++k) {
            const double s = IsRamp ? shares[rows[k]] : 1;
            const Pair own = derivatives[row + rows[k]], plain = totals[row + rows[k]];
            double* value = values[k].each;
            value[0] = own.first * s, value[1] = own.second * s * s;
            value[2] = plain.first * s, value[3] = plain.second * s;
            if constexpr (IsRamp) value[4] = own.second * s * (1 - s);
        }
        add_to_columns<IsRamp ? 3 : 4>(columns.data(), n_features, rows, values.data(), held, tables.data());
    }
    for (Index f = 0, size = n_features * width; f < n_features; ++f)
        for (Index b = 0; b < width; ++b, ++out) {
            const double* sums = tables[f * kTable + b].each;
            out[0] = {sums[0], sums[1]}, out[size] = {sums[2], sums[3]};
            if constexpr (IsRamp) out[2 * size].second = sums[4];
        }
}

}  // namespace

Curve::Curve(const Bins& bins, Index feature) : feature(feature), bins_(bins) {}

void Curve::add(const Condition& condition, double coef) {
    for (Index bin = 0; bin < 256; ++bin) {
        if (!(condition.mask[bin >> 6] >> (bin & 63))) bin |= 63;  // nothing more in this word
        if (!condition.has(bin)) continue;
        const Pair range = bins_.ranges[feature * 256 + bin];
        if (!condition.is_ramp() || range.first > range.second) {  // the missing values have no range
            table_[bin].first += coef;
            continue;
        }
        const double low = condition.share(range.first), high = condition.share(range.second);
        table_[bin] += {coef * low, coef * (high - low) * (1.0 / 255)};
        is_flat_ &= low == high;
    }
}

template <Curve::Use use>
void Curve::apply(Index begin, Index count, double* __restrict out) const {
    const Bin *bins = bins_.column(feature) + begin, *fractions = bins_.fractions + feature * bins_.rows + begin;
    const auto put = [&](Index i, double value) {
        out[i] = use == kSet ? value : use == kAdd ? out[i] + value : out[i] * value;
    };
    if (is_flat_)
        for (Index i = 0; i < count; ++i) put(i, table_[bins[i]].first);
    else
        for (Index i = 0; i < count; ++i) put(i, table_[bins[i]].first + table_[bins[i]].second * fractions[i]);
}

Product::Product(const Bins& bins, const Rule& rule, double coef) {
    factors_.reserve(rule.second.always() ? 1 : 2);
    factors_.emplace_back(bins, rule.first.feature).add(rule.first, coef);
    if (!rule.second.always()) factors_.emplace_back(bins, rule.second.feature).add(rule.second, 1);
}

void Product::fill(Index begin, Index count, double* out) const {
    factors_[0].apply<Curve::kSet>(begin, count, out);
    if (factors_.size() > 1) factors_[1].apply<Curve::kMultiply>(begin, count, out);
}

void RampSummer::add(const Bins& bins, const Rule& rule, double coef) {
    if (!rule.second.always()) return void(pairs_.emplace_back(bins, rule, coef));
    const Index feature = rule.first.feature;
    const auto own =
        std::find_if(singles_.begin(), singles_.end(), [&](const Curve& each) { return each.feature == feature; });
    (own == singles_.end() ? singles_.emplace_back(bins, feature) : *own).add(rule.first, coef);
}

void RampSummer::add_to(Index begin, Index count, double* out) const {
    for (const Curve& curve : singles_) curve.apply<Curve::kAdd>(begin, count, out);
    for (const Product& pair : pairs_) {
        double values[kBlock];
        pair.fill(begin, count, values);
        for (Index i = 0; i < count; ++i) out[i] += values[i];
    }
}

void ramp_moments(const Bins& bins, const Rule* rules, Index n_rules, const Pair* values, Pair* sums, double* gram) {
    std::vector<Product> products;
    for (Index r = 0; r < n_rules; ++r) products.emplace_back(bins, rules[r]);
    // The rules' columns, padded with zeros, are multiplied with the two of `values` and then with their weighted
    // selves.
    const Index padded = (n_rules + 3) / 4 * 4, size = 2 + (gram ? padded : 0);
    std::vector<double> total(padded * size);
    const Chunks chunks(bins.rows, 1536, bins.rows < 200000 ? 2 : 16);
    sum_chunks(chunks, total.size(), total.data(), [&](Index begin, Index end, double* part) {
        std::vector<double> store;
        double *plain = aligned_zeros(store, (padded + size) * kStride), *weighted = plain + padded * kStride;
        for (Index row = begin; row < end; row += kDense) {
            const Index count = std::min(kDense, end - row), whole = (count + kLanes - 1) / kLanes * kLanes;
            for (Index i = 0; i < whole; ++i) {
                const Pair value = i < count ? values[row + i] : Pair{};
                weighted[i] = value.first, weighted[kStride + i] = value.second;
            }
            for (Index r = 0; r < n_rules; ++r) {
                products[r].fill(row, count, &plain[r * kStride]);
                if (gram) multiply(&plain[r * kStride], &weighted[kStride], whole, &weighted[(2 + r) * kStride]);
            }
            for (Index a = 0; a < padded; a += 4)
                for (Index b = 0; b < std::min(size, 2 + std::min(a + 4, n_rules)); ++b)
                    add_products(&plain[a * kStride], &weighted[b * kStride], whole, size, part + a * size + b);
        }
    });
    for (Index r = 0; r < n_rules; ++r) {
        sums[r] = {total[r * size], total[r * size + 1]};
        for (Index s = 0; gram && s <= r; ++s) gram[r * n_rules + s] = gram[s * n_rules + r] = total[r * size + 2 + s];
    }
}

void given_histograms(const Bins& bins, const std::int64_t* features, Index n_features, const Pair* derivatives,
                      const Pair* totals, const Rule& given, Index width, Pair* out) {
    constexpr Index kBand = 36;  // features whose tables stay in the second-level cache
    const auto add = given.has_ramp() ? add_given<true> : add_given<false>;
    const Chunks chunks(bins.rows, 1536, bins.rows < 200000 ? 2 : 8);
    for (Index first = 0; first < n_features; first += kBand) {
        const Index band = std::min(kBand, n_features - first), size = band * width;
        std::vector<Pair> total(3 * size);
        sum_chunks(chunks, total.size(), total.data(), [&](Index begin, Index end, Pair* part) {
            add(bins, features + first, band, derivatives, totals, given, begin, end, width, part);
        });
        for (Index kind = 0; kind < 3; ++kind)
            std::copy_n(total.data() + kind * size, size, out + (kind * n_features + first) * width);
    }
}

}  // namespace icpath
