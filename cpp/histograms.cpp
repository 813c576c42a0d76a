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

// Rows in which either code is 0 count towards no product. They are many, so they take turns among the places of a
// first code of 0, and do not wait for one another's stores.
template <int Bits>
ICPATH_WIDE void join_codes(const Bin* high, const Bin* low, Index count, std::uint16_t* __restrict out) {
    constexpr int kAnswers = (1 << Bits) - 1;
    for (std::uint16_t i = 0; i < std::uint16_t(count); ++i) {
        const std::uint16_t first = high[i] & kAnswers, second = low[i] & kAnswers;
        out[i] = std::uint16_t((first != 0) & (second != 0) ? first << Bits | second : i & kAnswers);
    }
}

// Whether a rule holds only where another does, as one threshold does beyond another.
bool implies(const Rule& narrow, const Rule& wide) {
    if (narrow.first.feature != wide.first.feature || !(narrow.second == wide.second)) return false;
    for (int word = 0; word < 4; ++word)
        if (narrow.first.mask[word] & ~wide.first.mask[word]) return false;
    return true;
}

// Chains of up to `most` rules, of which each implies those before it. The longest come first.
std::vector<std::vector<Index>> find_chains(const Rule* rules, Index n_rules, std::size_t most) {
    std::vector<std::vector<Index>> chains;
    for (Index r = 0; r < n_rules; ++r) {
        const auto is_wider = [&](Index s) { return implies(rules[r], rules[s]); };
        const auto is_nested = [&](Index s) { return is_wider(s) || implies(rules[s], rules[r]); };
        const auto chain = std::find_if(chains.begin(), chains.end(), [&](const std::vector<Index>& each) {
            return each.size() < most && std::all_of(each.begin(), each.end(), is_nested);
        });
        if (chain == chains.end())
            chains.push_back({r});
        else
            chain->insert(std::partition_point(chain->begin(), chain->end(), is_wider), r);
    }
    std::stable_sort(chains.begin(), chains.end(), [](const auto& a, const auto& b) { return a.size() > b.size(); });
    return chains;
}

// Some rules' answers as one number. Each digit counts the rules of one chain that hold, which tells which they are.
struct Code {
    struct Member {
        Index rule;
        int unit, least;  // of its digit, and the least code in which it holds
    };
    std::vector<Member> members;
    int values = 1;

    void add_digit(const std::vector<Index>& chain) {
        const int unit = values;
        for (const Index rule : chain) members.push_back({rule, unit, values}), values += unit;
    }

    // From `Run` sums for each code, those over all the codes that have no lesser digit.
    template <int Run, class T>
    void accumulate(T* table) const {
        int span = values;  // of the digits up to the present one
        for (auto member = members.rbegin(); member != members.rend(); ++member) {
            for (int first = 0; first < values; first += span) {
                const T* from = table + (first + member->least) * Run;
                T* to = table + (first + member->least - member->unit) * Run;
                for (int i = 0; i < member->unit * Run; ++i) to[i] += from[i];
            }
            if (member->least == member->unit) span = member->unit;
        }
    }
};

// Few codes of at most so many `values` that hold all the rules between them.
std::vector<Code> find_codes(const Rule* rules, Index n_rules, int values) {
    std::vector<Code> codes;
    for (const auto& chain : find_chains(rules, n_rules, values - 1)) {
        const auto has_room = [&](const Code& code) { return code.values * int(chain.size() + 1) <= values; };
        const auto code = std::find_if(codes.begin(), codes.end(), has_room);
        (code == codes.end() ? codes.emplace_back() : *code).add_digit(chain);
    }
    return codes;
}

// A histogram of each two codes holds a block of the Gram matrix, and one of each code holds the sums and the block on
// the diagonal. Codes of more `Bits` need fewer passes, but larger tables.
template <int Bits>
class Moments {
  public:
    Moments(const std::vector<Matcher>& matchers, const std::vector<Code>& codes, bool crossed)
        : matchers_(matchers), codes_(codes), groups_(codes.size()), alone_(groups_ * kTable) {
        for (Index a = 0; crossed && a < groups_; ++a)
            for (Index b = 0; b < a; ++b) pairs_.push_back({a, b});
        crossed_.resize(pairs_.size() * kCrossed);
        by_row_.resize(groups_ * kStride);
        for (Index i = 0; i < kBlock; ++i) blank_[i] = Bin(i % kCopies << Bits);
    }

    void add(Index begin, Index count, const Pair* values) {
        std::vector<const Bin*> columns(groups_);
        for (Index n = 0; n < groups_; ++n) {
            columns[n] = code(n);
            std::copy_n(blank_, count, code(n));
            for (const auto& each : codes_[n].members) matchers_[each.rule].mark(begin, count, Bin(each.unit), code(n));
        }
        add_columns(columns.data(), groups_, EveryRow{}, count, values + begin, alone_.data());
        if (pairs_.empty()) return;
        double second[kBlock];
        for (Index i = 0; i < count; ++i) second[i] = values[begin + i].second;
        add_crossed(0, count, second);
    }

    // Writes the sums, then the lower triangle of the Gram matrix if there is one.
    void finish(double* sums, double* gram) {
        const auto product = [&](Index r, Index s) -> double& {
            return gram[std::max(r, s) * Index(matchers_.size()) + std::min(r, s)];
        };
        for (Index n = 0; n < groups_; ++n) {
            Pair* table = &alone_[n * kTable];
            for (Index at = kCodes; at < kCopies * kCodes; ++at) table[at % kCodes] += table[at];
            codes_[n].template accumulate<1>(table);
            for (const auto& a : codes_[n].members) {
                sums[2 * a.rule] = table[a.least].first, sums[2 * a.rule + 1] = table[a.least].second;
                if (!gram) continue;
                for (const auto& b : codes_[n].members)
                    product(a.rule, b.rule) =
                        table[a.unit == b.unit ? std::max(a.least, b.least) : a.least + b.least].second;
            }
        }
        for (std::size_t p = 0; p < pairs_.size(); ++p) {
            const Code &high = codes_[pairs_[p][0]], &low = codes_[pairs_[p][1]];
            high.accumulate<kCodes>(&crossed_[p * kCrossed]);
            for (const auto& a : high.members) {
                double* line = &crossed_[p * kCrossed + a.least * kCodes];
                low.accumulate<1>(line);
                for (const auto& b : low.members) product(a.rule, b.rule) = line[b.least];
            }
        }
    }

  private:
    static constexpr Index kCodes = 1 << Bits, kCrossed = kCodes * kCodes + 8;
    // Rows take turns among copies of a code's histogram, or equal codes would wait for one another's stores.
    static constexpr Index kCopies = 4;
    static constexpr Index kStride = kBlock + 64;  // keeps the columns in different cache sets
    Bin* code(Index n) { return &by_row_[n * kStride]; }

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
    const std::vector<Code>& codes_;
    const Index groups_;
    std::vector<Pair> alone_;
    std::vector<double> crossed_;
    std::vector<std::array<Index, 2>> pairs_;
    std::vector<Bin> by_row_;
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
    // The larger tables pay if many rows fill them, and if they all fit in the second-level cache.
    const bool is_long = bins.rows >= 8192 && n_rules <= 50;
    const std::vector<Code> codes = find_codes(rules, n_rules, is_long ? 32 : 16);
    std::vector<double> total(n_rules * (gram ? 2 + n_rules : 2));
    const Chunks chunks(bins.rows, 1536, bins.rows < 200000 ? 2 : 16);
    sum_chunks(chunks, total.size(), total.data(), [&](Index begin, Index end, double* part) {
        const auto sum = [&](auto moments) {
            for (Index row = begin; row < end; row += kBlock) moments.add(row, std::min(kBlock, end - row), values);
            moments.finish(part, gram ? part + 2 * n_rules : nullptr);
        };
        is_long ? sum(Moments<5>(matchers, codes, gram)) : sum(Moments<4>(matchers, codes, gram));
    });
    for (Index r = 0; r < n_rules; ++r) {
        sums[r] = {total[2 * r], total[2 * r + 1]};
        for (Index s = 0; gram && s <= r; ++s)
            gram[r * n_rules + s] = gram[s * n_rules + r] = total[(2 + r) * n_rules + s];
    }
}

}  // namespace icpath
