// Where rules hold, and what they add up to.
#include <bitset>
#include <cmath>

#include "kernels.hpp"

namespace icpath {
namespace {

// Two runs at a time, as far as they go.
ICPATH_WIDE void mark_runs(const Bin* bins, Index count, const std::array<Bin, 2>* runs, Index n_runs, Bin amount,
                           Bin* __restrict out) {
    const auto holds = [](Bin bin, Bin low, Bin span) -> int { return static_cast<Bin>(bin - low) <= span; };
    for (; n_runs >= 2; n_runs -= 2, runs += 2) {
        const Bin low = runs[0][0], span = runs[0][1], next_low = runs[1][0], next_span = runs[1][1];
        for (Index i = 0; i < count; ++i)
            out[i] += (holds(bins[i], low, span) | holds(bins[i], next_low, next_span)) ? amount : 0;
    }
    if (!n_runs) return;
    const Bin low = runs[0][0], span = runs[0][1];
    for (Index i = 0; i < count; ++i) out[i] += holds(bins[i], low, span) ? amount : 0;
}

// Adds what each of so many `Groups` of codes looks up in its own table.
template <int Groups>
void add_looked_up(const std::array<double, 256>* tables, const Bin (*codes)[kBlock], Index count, double* out) {
    for (Index i = 0; i < count; ++i) {
        double total = out[i];
        for (int group = 0; group < Groups; ++group) total += tables[group][codes[group][i]];
        out[i] = total;
    }
}

ICPATH_WIDE void mark_both(const Bin* first, const Bin* second, Index count, Bin* __restrict out) {
    for (Index i = 0; i < count; ++i) out[i] += first[i] & second[i];
}

// Sums coefficients eight rules at a time: the eight answers of a row index a table of sums.
class Summer {
  public:
    void add(const Bins& bins, const Rule& rule, double coef) {
        if (rule.has_ramp()) return ramps_.add(bins, rule, coef);
        const std::size_t known = std::size_t{1} << matchers_.size() % 8;
        if (known == 1) tables_.emplace_back();
        auto& table = tables_.back();
        for (std::size_t code = 0; code < known; ++code) table[known + code] = table[code] + coef;
        matchers_.emplace_back(bins, rule);
    }

    void add_to(Index begin, Index count, double* __restrict out) const {
        for (std::size_t first = 0; first < tables_.size(); first += 3) {
            alignas(64) Bin codes[3][kBlock];
            const std::size_t groups = std::min<std::size_t>(3, tables_.size() - first);
            for (std::size_t group = 0; group < groups; ++group) std::fill_n(codes[group], count, Bin{0});
            for (std::size_t r = 8 * first; r < std::min(8 * (first + 3), matchers_.size()); ++r)
                matchers_[r].mark(begin, count, static_cast<Bin>(1 << r % 8), codes[r / 8 - first]);
            const std::array adders{&add_looked_up<1>, &add_looked_up<2>, &add_looked_up<3>};
            adders[groups - 1](&tables_[first], codes, count, out);
        }
        ramps_.add_to(begin, count, out);
    }

  private:
    std::vector<Matcher> matchers_;
    std::vector<std::array<double, 256>> tables_;
    RampSummer ramps_;
};

// One step of an insertion sort for many rows at once: the better of two entries takes the place,
// and the other is carried on. Equal costs go to the earlier feature.
ICPATH_WIDE void keep_better(double* __restrict cost, double* __restrict feature, double* __restrict carried_cost,
                             double* __restrict carried_feature, Index count) {
    for (Index i = 0; i < count; ++i) {
        const double a = cost[i], b = carried_cost[i], f = feature[i], g = carried_feature[i];
        const bool swap = (b > a) | ((b == a) & (g < f));
        cost[i] = swap ? b : a, carried_cost[i] = swap ? a : b;
        feature[i] = swap ? g : f, carried_feature[i] = swap ? f : g;
    }
}

}  // namespace

Matcher::Matcher(const Bins& bins, const Rule& rule) {
    const auto split = [&](const Condition& condition, Runs& runs) {
        runs.column = bins.column(condition.feature), runs.rows = bins.rows;
        const auto add = [&](int low, int end) { runs.all.push_back({Bin(low), Bin(end - 1 - low)}); };
        int low = -1;  // where the open run began, if there is one
        for (int word = 0; word < 4; ++word) {
            const std::uint64_t mask = condition.mask[word];
            for (std::uint64_t changes = mask ^ (mask << 1 | (low >= 0)); changes; changes &= changes - 1) {
                const int bin = 64 * word + int(std::bitset<64>(~changes & (changes - 1)).count());  // the lowest
                if (low >= 0) add(low, bin);
                low = low >= 0 ? -1 : bin;
            }
        }
        if (low >= 0) add(low, 256);
    };
    split(rule.first, first_);
    if (!rule.second.always()) split(rule.second, second_);
}

void Matcher::Runs::mark(Index begin, Index count, Bin amount, Bin* out) const {
    mark_runs(column + begin, count, all.data(), all.size(), amount, out);
    prefetch(column + begin + count, std::min(count, rows - begin - count));
}

void Matcher::mark(Index begin, Index count, Bin amount, Bin* out) const {
    if (!second_.column) return first_.mark(begin, count, amount, out);
    Bin first[kBlock] = {}, second[kBlock] = {};
    first_.mark(begin, count, amount, first);
    second_.mark(begin, count, amount, second);
    mark_both(first, second, count, out);
}

BlockScores block_scores(const Bins& bins, const Rule* rules, const double* coef, Index n_rules, double intercept,
                         const double* offset) {
    Summer summer;
    for (Index r = 0; r < n_rules; ++r)
        if (coef[r] != 0) summer.add(bins, rules[r], coef[r]);
    return [summer = std::move(summer), intercept, offset](Index row, Index count, double* room) {
        std::fill_n(room, count, intercept);
        summer.add_to(row, count, room);
        if (offset)
            for (Index i = 0; i < count; ++i) room[i] += offset[row + i];
        return room;
    };
}

void rule_scores(const Bins& bins, const Rule* rules, const double* coef, Index n_rules, double intercept,
                 const double* offset, double* out) {
    const BlockScores scores = block_scores(bins, rules, coef, n_rules, intercept, offset);
    const Chunks chunks(bins.rows, 1536, 32);
    parallel_for(chunks.count, [&](Index chunk) {
        for (Index row = chunks.begin(chunk); row < chunks.end(chunk); row += kBlock)
            scores(row, std::min(kBlock, chunks.end(chunk) - row), out + row);
    });
}

void top_costs(const Bins& bins, const std::vector<Values>& columns, const Rule* rules, const double* coef,
               const std::int64_t* owner, Index n_rules, const double* added, const double* baseline, Index top,
               std::uint32_t* places, double* costs, double* values) {
    static constexpr Index rows = 256;  // static, so that MSVC too sees a constant inside the lambda
    std::vector<Summer> summers(bins.features);
    for (Index r = 0; r < n_rules; ++r) summers[owner[r]].add(bins, rules[r], coef[r]);
    const Chunks chunks(bins.rows, 2048, 32);
    parallel_for(chunks.count, [&](Index chunk) {
        std::vector<double> best_cost(top * rows), best_feature(top * rows);
        for (Index row = chunks.begin(chunk); row < chunks.end(chunk); row += rows) {
            const Index count = std::min(rows, chunks.end(chunk) - row);
            std::fill(best_cost.begin(), best_cost.end(), 0.0);
            std::fill(best_feature.begin(), best_feature.end(), -1.0);
            for (Index f = 0; f < bins.features; ++f) {
                double cost[rows], feature[rows];
                std::fill_n(cost, count, -baseline[f]);
                std::fill_n(feature, count, static_cast<double>(f));
                summers[f].add_to(row, count, cost);
                for (Index i = 0; added && i < count; ++i) cost[i] += added[f * bins.rows + row + i];
                for (Index k = 0; k < std::min(top, f + 1); ++k)
                    keep_better(&best_cost[k * rows], &best_feature[k * rows], cost, feature, count);
            }
            for (Index k = 0; k < top; ++k)
                for (Index i = 0; i < count; ++i) {
                    const Index at = k * bins.rows + row + i, f = static_cast<Index>(best_feature[k * rows + i]);
                    costs[at] = f < 0 ? NAN : best_cost[k * rows + i];
                    values[at] = f < 0 ? NAN : columns[f][row + i];
                    places[at] =
                        static_cast<std::uint32_t>(f < 0 ? 256 * bins.features : 256 * f + bins.column(f)[row + i]);
                }
        }
    });
}

}  // namespace icpath
