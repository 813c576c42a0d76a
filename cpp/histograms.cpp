// Sums by bin: the slope of every threshold, and the curvature between rules, without a rule matrix.
#include <array>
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

template <int Columns, class T>
void add_group(const Bin* const* columns, Index count, const T* values, T* tables) {
    std::array<const Bin*, Columns> bins;
    std::copy_n(columns, Columns, bins.begin());
    auto* const table = reinterpret_cast<std::array<T, kTable>*>(tables);
    Index i = 0;
    for (; !std::is_integral_v<T> && i + 4 <= count; i += 4) {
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
        const T value = values[i];
        for (int c = 0; c < Columns; ++c) table[c][bins[c][i]] += value;
    }
}

template <int Columns = kGroup, class T>
void add_columns(const Bin* const* columns, Index n_columns, Index count, const T* values, T* tables) {
    for (; n_columns >= Columns; n_columns -= Columns, columns += Columns, tables += Columns * kTable)
        add_group<Columns>(columns, count, values, tables);
    if constexpr (Columns > 1) add_columns<Columns - 1>(columns, n_columns, count, values, tables);
}

ICPATH_WIDE Bin greatest(const Bin* bins, Index count) {
    Bin found = 0;
    for (Index i = 0; i < count; ++i) found = std::max(found, bins[i]);
    return found;
}

ICPATH_WIDE void add_digits(const Bin* bins, Index count, Bin unit, Bin* __restrict out) {
    for (Index i = 0; i < count; ++i) out[i] += static_cast<Bin>(bins[i] * unit);
}

// Columns of few bins, such as flags, become the digits of one byte. One histogram of that then serves them all.
class Bundles {
  public:
    // For the rows from `begin` to `end`. The columns with the most bins are placed first.
    Bundles(const Bins& bins, const std::int64_t* features, Index n_features, Index begin, Index end) {
        std::vector<Digit> digits;
        for (Index f = 0; f < n_features; ++f) {
            const Bin* column = bins.column(features[f]);
            const bool may_join = end - begin >= 2 * kBlock && greatest(column + begin, 64) < 128;
            digits.push_back({column, f, 1, may_join ? std::max(greatest(column + begin, end - begin) + 1, 2) : 256});
        }
        std::stable_sort(digits.begin(), digits.end(), [](Digit a, Digit b) { return a.size > b.size; });
        for (Digit digit : digits) {
            const auto has_room = [&](const std::vector<Digit>& each) { return size_of(each) * digit.size <= 256; };
            const auto found = std::find_if(bundles_.begin(), bundles_.end(), has_room);
            auto& own = found == bundles_.end() ? bundles_.emplace_back() : *found;
            digit.unit = size_of(own), own.push_back(digit);
        }
        const auto is_joined = [](const std::vector<Digit>& each) { return each.size() > 1; };
        bytes_.resize(std::count_if(bundles_.begin(), bundles_.end(), is_joined) *
                      (std::min(kRun, end - begin) + kGap));
    }

    Index size() const { return bundles_.size(); }

    // Points to each bundle's bytes for up to kRun rows.
    void read(Index row, Index count, const Bin** out) {
        Bin* room = bytes_.data();
        for (const auto& own : bundles_) {
            *out++ = own.size() == 1 ? own[0].column + row : room;
            if (own.size() == 1) continue;
            std::copy_n(own[0].column + row, count, room);
            for (auto digit = own.begin() + 1; digit != own.end(); ++digit)
                add_digits(digit->column + row, count, Bin(digit->unit), room);
            room += count + kGap;
        }
    }

    // Adds the bundles' histograms into those of their columns.
    void unpack(const Pair* sums, Pair* tables) const {
        for (const auto& own : bundles_) {
            for (const Digit digit : own)
                for (const Pair *from = sums, *end = sums + size_of(own); from < end;)
                    for (int bin = 0; bin < digit.size; ++bin)
                        for (int k = 0; k < digit.unit; ++k) tables[digit.place * kTable + bin] += *from++;
            sums += kTable;
        }
    }

  private:
    static constexpr Index kGap = 64;  // keeps the bundles in different cache sets
    struct Digit {
        const Bin* column;
        Index place;
        int unit, size;
    };
    static int size_of(const std::vector<Digit>& own) { return own.empty() ? 1 : own.back().unit * own.back().size; }

    std::vector<std::vector<Digit>> bundles_;
    std::vector<Bin> bytes_;
};

// Rows in which either code is 0 count towards no product. They are many, so they take turns among the places of a
// first code of 0, and do not wait for one another's stores.
template <int Bits>
ICPATH_WIDE void join_codes(const Bin* high, const Bin* low, Index count, std::uint16_t* __restrict out) {
    constexpr int kAnswers = (1 << Bits) - 1;
    for (std::uint16_t i = 0; i < std::uint16_t(count); ++i) {
        const std::uint16_t first = high[i], second = low[i];
        out[i] = std::uint16_t(((first != 0) & (second != 0)) ? first << Bits | second : i & kAnswers);
    }
}

template <int Bits>
ICPATH_WIDE void couple_codes(const Bin* high, const Bin* low, Index count, std::uint16_t* __restrict out) {
    for (Index i = 0; i < count; ++i) out[i] = std::uint16_t(high[i] << Bits | low[i]);
}

ICPATH_WIDE void take_seconds(const Pair* values, Index count, double* __restrict out) {
    for (Index i = 0; i < count; ++i) out[i] = values[i].second;
}

// Whether a rule holds only where another does, as one threshold does beyond another.
bool implies(const Rule& narrow, const Rule& wide) {
    if (narrow.first.feature != wide.first.feature || !(narrow.second == wide.second)) return false;
    for (int word = 0; word < 4; ++word)
        if (narrow.first.mask[word] & ~wide.first.mask[word]) return false;
    return true;
}

// Whether no row can meet both rules, as with two bands of levels.
bool excludes(const Rule& one, const Rule& other) {
    if (one.first.feature != other.first.feature) return false;
    for (int word = 0; word < 4; ++word)
        if (one.first.mask[word] & other.first.mask[word]) return false;
    return true;
}

// Rules whose answers fit in one digit. Either each implies those before it, or each excludes all the others.
struct Chain {
    std::vector<Index> rules;
    bool is_nested = true;
};

// Chains of up to `most` rules. The longest come first.
std::vector<Chain> find_chains(const Rule* rules, Index n_rules, std::size_t most) {
    std::vector<Chain> chains;
    for (Index r = 0; r < n_rules; ++r) {
        const auto is_wider = [&](Index s) { return implies(rules[r], rules[s]); };
        const auto is_nested = [&](Index s) { return is_wider(s) || implies(rules[s], rules[r]); };
        const auto is_apart = [&](Index s) { return excludes(rules[r], rules[s]); };
        const auto fits = [&](const Chain& chain, bool nested) {
            const auto& own = chain.rules;
            if (own.size() == most || (own.size() > 1 && chain.is_nested != nested)) return false;
            return nested ? std::all_of(own.begin(), own.end(), is_nested)
                          : std::all_of(own.begin(), own.end(), is_apart);
        };
        const auto chain = std::find_if(chains.begin(), chains.end(),
                                        [&](const Chain& each) { return fits(each, true) || fits(each, false); });
        if (chain == chains.end()) {
            chains.push_back({{r}});
            continue;
        }
        auto& own = chain->rules;
        chain->is_nested = fits(*chain, true);
        own.insert(chain->is_nested ? std::partition_point(own.begin(), own.end(), is_wider) : own.end(), r);
    }
    std::stable_sort(chains.begin(), chains.end(),
                     [](const Chain& a, const Chain& b) { return a.rules.size() > b.rules.size(); });
    return chains;
}

// Some rules' answers as one number. Each digit is the place of the last rule of one chain that holds.
struct Code {
    struct Member {
        Index rule;
        int unit, least;  // of its digit, and the least code in which it holds
        int step;         // by which it raises the code
    };
    std::vector<Member> members;
    int values = 1;

    void add_digit(const Chain& chain) {
        const int unit = values;
        for (const Index rule : chain.rules)
            members.push_back({rule, unit, values, chain.is_nested ? unit : values}), values += unit;
    }

    // From `Run` sums for each code, those over all the codes in which its rules hold, whether or not others do.
    template <int Run, class T>
    void accumulate(T* table) const {
        int span = values;  // of the digits up to the present one
        for (auto member = members.rbegin(); member != members.rend(); ++member) {
            for (int first = 0; first < values; first += span) {
                const T* from = table + (first + member->least) * Run;
                T* to = table + (first + member->least - member->step) * Run;
                for (int i = 0; i < member->unit * Run; ++i) to[i] += from[i];
            }
            if (member->least == member->unit) span = member->unit;
        }
    }

    // Where two members both hold, from the accumulated sums.
    static double product(const Pair* table, const Member& a, const Member& b) {
        if (a.unit != b.unit) return table[a.least + b.least].second;
        const Member& later = a.least > b.least ? a : b;
        return a.least == b.least || later.step == later.unit ? table[later.least].second : 0;
    }
};

// Few codes of at most so many `values` that hold all the rules between them.
std::vector<Code> find_codes(const Rule* rules, Index n_rules, int values) {
    std::vector<Code> codes;
    for (const Chain& chain : find_chains(rules, n_rules, values - 1)) {
        const auto has_room = [&](const Code& code) { return code.values * int(chain.rules.size() + 1) <= values; };
        const auto code = std::find_if(codes.begin(), codes.end(), has_room);
        (code == codes.end() ? codes.emplace_back() : *code).add_digit(chain);
    }
    return codes;
}

// A histogram of each two codes holds a block of the Gram matrix. The codes are also matched in couples, whose
// histograms hold both sums, and so give the blocks on the diagonal too. Codes of more `Bits` need fewer passes, but
// larger tables.
template <int Bits>
class Moments {
  public:
    Moments(const std::vector<Matcher>& matchers, const std::vector<Code>& codes, bool crossed)
        : matchers_(matchers), codes_(codes), groups_(codes.size()), couples_((groups_ + 1) / 2) {
        for (Index a = 0; crossed && a < groups_; ++a)
            for (Index b = 0; b < a - a % 2; ++b) pairs_.push_back({a, b});
        coupled_.resize(couples_ * kCrossed), crossed_.resize(pairs_.size() * kCrossed);
        by_row_.resize(2 * couples_ * kStride);
        // The partner of an odd code lets rows take turns, or equal codes would wait for one another's stores.
        for (Index i = 0; groups_ % 2 && i < kBlock; ++i) code(groups_)[i] = Bin(i % 8);
    }

    void add(Index begin, Index count, const Pair* values) {
        for (Index n = 0; n < groups_; ++n) {
            std::fill_n(code(n), count, Bin{0});
            for (const auto& each : codes_[n].members) matchers_[each.rule].mark(begin, count, Bin(each.step), code(n));
        }
        add_coupled(0, count, values + begin);
        if (pairs_.empty()) return;
        alignas(64) double second[kBlock];
        take_seconds(values + begin, count, second);
        add_crossed(0, count, second);
    }

    // Writes the sums, then the lower triangle of the Gram matrix if there is one.
    void finish(double* sums, double* gram) {
        const auto product = [&](Index r, Index s) -> double& {
            return gram[std::max(r, s) * Index(matchers_.size()) + std::min(r, s)];
        };
        const auto finish_block = [&](const Code& high, const Code& low, double* table) {
            high.accumulate<kCodes>(table);
            for (const auto& a : high.members) {
                double* line = table + a.least * kCodes;
                low.accumulate<1>(line);
                for (const auto& b : low.members) product(a.rule, b.rule) = line[b.least];
            }
        };
        for (Index n = 0; n < groups_; ++n) {
            const Pair* both = &coupled_[n / 2 * kCrossed];
            Pair table[kCodes];
            const Index own = n % 2 ? kCodes : 1, other = n % 2 ? 1 : kCodes;
            for (Index k = 0, end = (n ^ 1) < groups_ ? codes_[n ^ 1].values : 8; k < end; ++k)
                for (Index at = 0; at < codes_[n].values; ++at) table[at] += both[at * own + k * other];
            codes_[n].template accumulate<1>(table);
            for (const auto& a : codes_[n].members) {
                sums[2 * a.rule] = table[a.least].first, sums[2 * a.rule + 1] = table[a.least].second;
                if (!gram) continue;
                for (const auto& b : codes_[n].members) product(a.rule, b.rule) = Code::product(table, a, b);
            }
            if (!gram || n % 2 == 0) continue;
            double seconds[kCodes * kCodes];
            take_seconds(both, kCodes * kCodes, seconds);
            finish_block(codes_[n], codes_[n - 1], seconds);
        }
        for (std::size_t p = 0; p < pairs_.size(); ++p)
            finish_block(codes_[pairs_[p][0]], codes_[pairs_[p][1]], &crossed_[p * kCrossed]);
    }

  private:
    static constexpr Index kCodes = 1 << Bits, kCrossed = kCodes * kCodes + 8;
    static constexpr Index kStride = kBlock + 64;  // keeps the columns in different cache sets
    Bin* code(Index n) { return &by_row_[n * kStride]; }

    template <int Couples = 3>
    void add_coupled(Index first, Index count, const Pair* values) {
        for (; first + Couples <= couples_; first += Couples) {
            alignas(64) std::uint16_t joined[Couples][kStride];
            for (int c = 0; c < Couples; ++c)
                couple_codes<Bits>(code(2 * (first + c) + 1), code(2 * (first + c)), count, joined[c]);
            add_joined(joined, count, values, &coupled_[first * kCrossed]);
        }
        if constexpr (Couples > 1) add_coupled<Couples - 1>(first, count, values);
    }

    template <class T, int Tables>
    static void add_joined(const std::uint16_t (&joined)[Tables][kStride], Index count, const T* values, T* tables) {
        for (Index i = 0; i < count; ++i) {
            const T value = values[i];
            for (int t = 0; t < Tables; ++t) tables[t * kCrossed + joined[t][i]] += value;
        }
    }

    template <int Pairs = kGroup>
    void add_crossed(std::size_t first, Index count, const double* values) {
        for (; first + Pairs <= pairs_.size(); first += Pairs) {
            alignas(64) std::uint16_t joined[Pairs][kStride];
            for (int p = 0; p < Pairs; ++p)
                join_codes<Bits>(code(pairs_[first + p][0]), code(pairs_[first + p][1]), count, joined[p]);
            add_joined(joined, count, values, &crossed_[first * kCrossed]);
        }
        if constexpr (Pairs > 1) add_crossed<Pairs - 1>(first, count, values);
    }

    const std::vector<Matcher>& matchers_;
    const std::vector<Code>& codes_;
    const Index groups_, couples_;
    std::vector<Pair> coupled_;
    std::vector<double> crossed_;
    std::vector<std::array<Index, 2>> pairs_;
    std::vector<Bin> by_row_;
};

ICPATH_WIDE bool as_events(const Pair* values, Index count, std::uint32_t* __restrict out) {
    int strangers = 0;
    for (Index i = 0; i < count; ++i) {
        const double weight = values[i].first, event = values[i].second;
        strangers |= (weight != 1) | ((event != 0) & (event != 1));
        out[i] = event != 0 ? 1 | 1 << 16 : 1;
    }
    return !strangers;
}

ICPATH_WIDE void add_counts(const std::uint32_t* counts, Index count, Pair* __restrict out) {
    for (Index b = 0; b < count; ++b) out[b].first += int(counts[b] & 0xffff), out[b].second += int(counts[b] >> 16);
}

// Where each row is a 1 and a 0 or 1, as with unweighted events, one whole number holds both sums. That is exact too,
// and quicker. Returns whether the values are of that kind, and so have been added.
bool add_events(const Bin* const* columns, Index n_columns, const Pair* values, Index count, Pair* tables) {
    static_assert(kRun < 1 << 16);
    std::uint32_t both[kRun];
    if (count < 4 * kTable || !as_events(values, 64, both) || !as_events(values, count, both)) return false;
    constexpr int kColumns = 4;  // whole numbers are added sooner, so fewer columns fill the wait
    for (Index first = 0; first < n_columns; first += kColumns) {
        const Index group = std::min<Index>(kColumns, n_columns - first);
        std::uint32_t counts[kColumns * kTable] = {};
        add_columns<kColumns>(columns + first, group, count, both, counts);
        add_counts(counts, group * kTable, tables + first * kTable);
    }
    return true;
}

void add_histograms(const Bins& bins, const std::int64_t* features, Index n_features, const Pair* values, Index begin,
                    Index end, Pair* out) {
    Bundles bundles(bins, features, n_features, begin, end);
    const Index n_columns = bundles.size();
    std::vector<const Bin*> columns(n_columns);
    std::vector<Pair> sums(n_columns < n_features ? n_columns * kTable : 0);
    Pair* const tables = sums.empty() ? out : sums.data();
    for (Index row = begin; row < end; row += kRun) {
        const Index count = std::min(kRun, end - row);
        if (sums.empty())
            for (Index f = 0; f < n_features; ++f) columns[f] = bins.column(features[f]) + row;
        else
            bundles.read(row, count, columns.data());
        if (!add_events(columns.data(), n_columns, values + row, count, tables))
            add_columns(columns.data(), n_columns, count, values + row, tables);
    }
    if (!sums.empty()) bundles.unpack(tables, out);
}

}  // namespace

void histograms(const Bins& bins, const std::int64_t* features, Index n_features, const Pair* values, Index width,
                Pair* out) {
    // A band of features at a time keeps its tables in cache and the chunks' copies of them small.
    constexpr Index kBand = 18 * kGroup;
    std::vector<Pair> tables(std::min(kBand, n_features) * kTable);
    for (Index first = 0; first < n_features; first += kBand) {
        const Index band = std::min(kBand, n_features - first);
        const Chunks chunks(bins.rows, 1536, bins.rows < 200000 ? 2 : 16);
        sum_chunks(chunks, band * kTable, tables.data(), [&](Index begin, Index end, Pair* part) {
            add_histograms(bins, features + first, band, values, begin, end, part);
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
