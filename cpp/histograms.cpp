// Sums by bin: the slope of every threshold, and the curvature between rules, without a rule matrix.
#include <array>
#include <optional>
#include <type_traits>

#include "kernels.hpp"

namespace icpath {
namespace {

// Columns summed at once. Each row's value is loaded once for all of them, and a run of equal
// bins in one column does not leave the processor waiting for its own last store. Eight tables
// of pairs would overflow a first-level cache of 32 KB, which costs half as much time again.
constexpr int kGroup = 6;

// From one column's table to the next. The padding keeps equal bins out of the same cache set.
constexpr Index kTable = 256 + 8;

// Rows summed at once, whose values stay in the second-level cache for all columns.
constexpr Index kRun = 8 * kBlock;

struct EveryRow {
    Index operator()(Index i) const { return i; }
};

template <int Columns, class T, class Rows>
void add_group(const Bin* const* columns, Rows rows, Index count, const T* values, T* tables) {
    std::array<const Bin*, Columns> bins;
    std::copy_n(columns, Columns, bins.begin());
    auto* const table = reinterpret_cast<std::array<T, kTable>*>(tables);
    Index i = 0;
    for (; std::is_same_v<Rows, EveryRow> && i + 4 <= count; i += 4) {
        std::uint32_t four[Columns];  // the compiler makes one load of these
        for (int c = 0; c < Columns; ++c) {
            const Bin* at = bins[c] + i;
            four[c] = at[0] | at[1] << 8 | at[2] << 16 | std::uint32_t{at[3]} << 24;
        }
        for (int k = 0; k < 4; ++k) {
            const T value = values[i + k];
            for (int c = 0; c < Columns; ++c) table[c][four[c] & 255] += value, four[c] >>= 8;
        }
    }
    for (; i < count; ++i) {
        const Index row = rows(i);
        const T value = values[row];
        for (int c = 0; c < Columns; ++c) table[c][bins[c][row]] += value;
    }
}

template <int Columns = kGroup, class T, class Rows>
void add_columns(const Bin* const* columns, Index n_columns, Rows rows, Index count, const T* values, T* tables) {
    for (; n_columns >= Columns; n_columns -= Columns, columns += Columns, tables += Columns * kTable)
        add_group<Columns>(columns, rows, count, values, tables);
    if constexpr (Columns > 1) add_columns<Columns - 1>(columns, n_columns, rows, count, values, tables);
}

template <int Bits>
ICPATH_WIDE void join_codes(const Bin* high, const Bin* low, Index count, std::uint16_t* __restrict out) {
    constexpr int kAnswers = (1 << Bits) - 1;
    for (Index i = 0; i < count; ++i) out[i] = std::uint16_t((high[i] & kAnswers) << Bits | (low[i] & kAnswers));
}

// From sums by the answers of some rules, the sums where all the rules of a subset hold.
template <Index Codes, Index Run, class T>
void sum_supersets(T* table) {
    for (Index bit = 1; bit < Codes; bit *= 2)
        for (Index first = 0; first < Codes; first += 2 * bit)
            for (Index i = first * Run; i < (first + bit) * Run; ++i) table[i] += table[i + bit * Run];
}

// The answers of `Bits` rules make a code. A histogram of each two codes holds a block of the Gram matrix, and one of
// each code holds the sums and the block on the diagonal. Longer codes need fewer passes, but larger tables.
template <int Bits>
class Moments {
  public:
    Moments(const std::vector<Matcher>& matchers, bool crossed)
        : matchers_(matchers), size_(matchers.size()), groups_((size_ + Bits - 1) / Bits), alone_(groups_ * kTable) {
        for (Index a = 0; crossed && a < groups_; ++a)
            for (Index b = 0; b < a; ++b) pairs_.push_back({a, b});
        crossed_.resize(pairs_.size() * kCrossed);
        codes_.resize(groups_ * kStride);
        for (Index i = 0; i < kBlock; ++i) blank_[i] = Bin(i % kCopies << Bits);
    }

    void add(Index begin, Index count, const Pair* values) {
        std::vector<const Bin*> columns;
        for (Index n = 0; n < groups_; ++n) columns.push_back(code(n)), std::copy_n(blank_, count, code(n));
        for (Index r = 0; r < size_; ++r) matchers_[r].mark(begin, count, Bin(1 << r % Bits), code(r / Bits));
        add_columns(columns.data(), groups_, EveryRow{}, count, values + begin, alone_.data());
        double second[kBlock];
        for (Index i = 0; i < count; ++i) second[i] = values[begin + i].second;
        add_crossed(0, count, second);
    }

    // Writes the sums, then the lower triangle of the Gram matrix if there is one.
    void finish(double* sums, double* gram) {
        for (Index n = 0; n < groups_; ++n) {
            Pair* table = &alone_[n * kTable];
            for (Index at = kCodes; at < kCopies * kCodes; ++at) table[at % kCodes] += table[at];
            sum_supersets<kCodes, 1>(table);
        }
        for (Index r = 0; r < size_; ++r) {
            const Pair* table = &alone_[r / Bits * kTable];
            const int own = 1 << r % Bits;
            sums[2 * r] = table[own].first, sums[2 * r + 1] = table[own].second;
            for (Index s = r / Bits * Bits; gram && s <= r; ++s)
                gram[r * size_ + s] = table[own | 1 << s % Bits].second;
        }
        for (std::size_t p = 0; p < pairs_.size(); ++p) {
            const auto [a, b] = pairs_[p];
            sum_supersets<kCodes, kCodes>(&crossed_[p * kCrossed]);
            for (Index r = Bits * a; r < std::min(Bits * a + Bits, size_); ++r) {
                double* line = &crossed_[p * kCrossed + (kCodes << r % Bits)];
                sum_supersets<kCodes, 1>(line);
                for (int s = 0; s < Bits; ++s) gram[r * size_ + Bits * b + s] = line[1 << s];
            }
        }
    }

  private:
    static constexpr Index kCodes = 1 << Bits, kCrossed = kCodes * kCodes + 8;
    // Rows take turns among copies of a code's histogram, or equal codes would wait for one another's stores.
    static constexpr Index kCopies = 4;
    static constexpr Index kStride = kBlock + 64;  // keeps the columns in different cache sets
    Bin* code(Index n) { return &codes_[n * kStride]; }

    template <int Pairs = kGroup>
    void add_crossed(std::size_t first, Index count, const double* values) {
        for (; first + Pairs <= pairs_.size(); first += Pairs) {
            std::uint16_t joined[Pairs][kStride];
            for (int p = 0; p < Pairs; ++p)
                join_codes<Bits>(code(pairs_[first + p][0]), code(pairs_[first + p][1]), count, joined[p]);
            double* const tables = &crossed_[first * kCrossed];
            for (Index i = 0; i < count; ++i) {
                const double value = values[i];
                for (int p = 0; p < Pairs; ++p) tables[p * kCrossed + joined[p][i]] += value;
            }
        }
        if constexpr (Pairs > 1) add_crossed<Pairs - 1>(first, count, values);
    }

    const std::vector<Matcher>& matchers_;
    const Index size_, groups_;
    std::vector<Pair> alone_;
    std::vector<double> crossed_;
    std::vector<std::array<Index, 2>> pairs_;
    std::vector<Bin> codes_;
    Bin blank_[kBlock];  // codes without answers, whose upper bits choose the copy
};

// Where each row is a 1 and a 0 or 1, as with unweighted events, one whole number holds both sums. That is exact too,
// and quicker. Returns whether the values are of that kind, and so have been added.
bool add_events(const Bin* const* columns, Index n_columns, const Pair* values, Index count, Pair* tables) {
    static_assert(kRun < 1 << 16);
    const auto is_event = [](Pair value) { return (value.first == 1) & ((value.second == 0) | (value.second == 1)); };
    if (count < 4 * kTable || !std::all_of(values, values + count, is_event)) return false;
    std::uint32_t both[kRun];
    for (Index i = 0; i < count; ++i) both[i] = 1 | int(values[i].second) << 16;
    for (Index first = 0; first < n_columns; first += kGroup) {
        const Index group = std::min<Index>(kGroup, n_columns - first);
        std::uint32_t counts[kGroup * kTable] = {};
        add_columns(columns + first, group, EveryRow{}, count, both, counts);
        for (Index b = 0; b < group * kTable; ++b)
            tables[first * kTable + b] += Pair{double(counts[b] & 0xffff), double(counts[b] >> 16)};
    }
    return true;
}

void add_histograms(const Bins& bins, const std::int64_t* features, Index n_features, const Pair* values,
                    const Matcher* given, const Product* ramp, bool are_derivatives, Index begin, Index end,
                    Pair* tables) {
    std::vector<const Bin*> columns(n_features);
    std::vector<double> shares(ramp ? std::min(kRun, end - begin) : 0);
    std::vector<Pair> shared(shares.size());
    for (Index row = begin; row < end; row += kRun) {
        const Index count = std::min(kRun, end - row);
        for (Index f = 0; f < n_features; ++f) columns[f] = bins.column(features[f]) + row;
        if (!given) {
            if (!add_events(columns.data(), n_features, values + row, count, tables))
                add_columns(columns.data(), n_features, EveryRow{}, count, values + row, tables);
            continue;
        }
        Bin holds[kRun] = {};
        std::uint16_t chosen[kRun];
        Index n_chosen = 0;
        for (Index i = 0; i < count; i += kBlock) given->mark(row + i, std::min(kBlock, count - i), 1, holds + i);
        for (Index i = 0; i < count; ++i) chosen[n_chosen] = static_cast<std::uint16_t>(i), n_chosen += holds[i];
        if (ramp) {
            ramp->fill(row, count, shares.data());
            for (Index i = 0; i < count; ++i)
                shared[i] = {values[row + i].first * shares[i],
                             values[row + i].second * shares[i] * (are_derivatives ? shares[i] : 1)};
        }
        const auto chosen_row = [&](Index i) { return chosen[i]; };
        add_columns(columns.data(), n_features, chosen_row, n_chosen, ramp ? shared.data() : values + row, tables);
    }
}

}  // namespace

void histograms(const Bins& bins, const std::int64_t* features, Index n_features, const Pair* values, const Rule* given,
                bool are_derivatives, Index width, Pair* out) {
    std::optional<Matcher> matcher;
    std::optional<Product> ramp;
    if (given) matcher.emplace(bins, *given);
    if (given && given->has_ramp()) ramp.emplace(bins, *given);
    // A band of features at a time keeps its tables in cache and the chunks' copies of them small.
    constexpr Index kBand = 18 * kGroup;
    std::vector<Pair> tables(std::min(kBand, n_features) * kTable);
    for (Index first = 0; first < n_features; first += kBand) {
        const Index band = std::min(kBand, n_features - first);
        const Chunks chunks(bins.rows, 1536, bins.rows < 200000 ? 2 : 16);
        sum_chunks(chunks, band * kTable, tables.data(), [&](Index begin, Index end, Pair* part) {
            add_histograms(bins, features + first, band, values, matcher ? &*matcher : nullptr, ramp ? &*ramp : nullptr,
                           are_derivatives, begin, end, part);
        });
        for (Index f = 0; f < band; ++f) std::copy_n(&tables[f * kTable], width, out + (first + f) * width);
    }
}

void rule_moments(const Bins& bins, const Rule* rules, Index n_rules, const Pair* values, Pair* sums, double* gram) {
    if (std::any_of(rules, rules + n_rules, [](const Rule& rule) { return rule.has_ramp(); }))
        return ramp_moments(bins, rules, n_rules, values, sums, gram);
    std::vector<Matcher> matchers;
    matchers.reserve(n_rules);
    for (Index r = 0; r < n_rules; ++r) matchers.emplace_back(bins, rules[r]);
    std::vector<double> total(n_rules * (gram ? 2 + n_rules : 2));
    const Chunks chunks(bins.rows, 1536, bins.rows < 200000 ? 2 : 16);
    sum_chunks(chunks, total.size(), total.data(), [&](Index begin, Index end, double* part) {
        const auto sum = [&](auto moments) {
            for (Index row = begin; row < end; row += kBlock) moments.add(row, std::min(kBlock, end - row), values);
            moments.finish(part, gram ? part + 2 * n_rules : nullptr);
        };
        // The larger tables pay if many rows fill them, and if they all fit in the second-level cache.
        bins.rows >= 8192 && n_rules <= 50 ? sum(Moments<5>(matchers, gram)) : sum(Moments<4>(matchers, gram));
    });
    for (Index r = 0; r < n_rules; ++r) {
        sums[r] = {total[2 * r], total[2 * r + 1]};
        for (Index s = 0; gram && s <= r; ++s)
            gram[r * n_rules + s] = gram[s * n_rules + r] = total[(2 + r) * n_rules + s];
    }
}

}  // namespace icpath
