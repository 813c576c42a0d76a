// Cox's partial likelihood with tied times and competing events, and the concordance of scores with times.
#include "kernels.hpp"

namespace icpath {
namespace {

constexpr double kFewTies = 24;  // beyond so many terms, Stirling's series is exact to a double

ICPATH_WIDE void find_risks(const double* scores, const double* weight, Index count, double* __restrict out) {
    for (Index i = 0; i < count; ++i) out[i] = exp_of(scores[i]);
    if (weight)
        for (Index i = 0; i < count; ++i) out[i] *= weight[i];
}

// The events of a block of rows that fall in grouped cells, where each has the chance 1 - exp(-x).
struct GroupedEvents {
    Index count = 0;
    std::int32_t rows[kBlock];
    double x[kBlock], chances[kBlock];
    double pulls[kBlock], curvatures[kBlock];  // the slope of log(chance) by log(x), and how fast that falls

    GroupedEvents(const Stay* stays, const double* risks, Index size, const double* grouped);
};

ICPATH_WIDE void find_chances(const double* x, Index count, double* __restrict chances, double* __restrict pulls,
                              double* __restrict curvatures) {
    for (Index i = 0; i < count; ++i) {
        const double own = std::min(std::max(x[i], 1e-300), 700.0), survival = exp_of(-own);
        const double series = own * (1 - own * (1. / 2 - own * (1. / 6 - own / 24)));  // where 1 - survival cancels
        chances[i] = own < 1e-3 ? series : 1 - survival;
        const double ratio = own / chances[i];
        pulls[i] = ratio * survival;
        curvatures[i] = pulls[i] * std::max(ratio - 1, 0.0);
    }
}

GroupedEvents::GroupedEvents(const Stay* stays, const double* risks, Index size, const double* grouped) {
    for (Index i = 0; i < size; ++i) {
        const double hazard = grouped[stays[i].exit()];
        rows[count] = std::int32_t(i), x[count] = hazard * risks[i];
        count += stays[i].is_event() & (hazard > 0);
    }
    find_chances(x, count, chances, pulls, curvatures);
}

// Calls add(first row, count, sums) for each block of rows. Each chunk has sums of its own, so there are few chunks
// where the cells are many.
template <class Sums, class Add>
void sum_by_cell(Index rows, Sums* out, Index cells, Add add) {
    const Chunks chunks(rows, std::max<Index>(8 * cells, 8192), 8);
    const Index size = cells * Index(sizeof(Sums) / sizeof(double));
    sum_chunks(chunks, size, reinterpret_cast<double*>(out), [&](Index begin, Index end, double* part) {
        for (Index row = begin; row < end; row += kBlock)
            add(row, std::min(kBlock, end - row), reinterpret_cast<Sums*>(part));
    });
}

// The sums of 1 / x and of log(x), over x = least, least + 1 ... for `count` terms.
Pair sums_over_ties(double least, double count) {
    Pair found;
    for (; count > 0 && (least < kFewTies || count <= 2); least += 1, count -= 1) found += {1 / least, std::log(least)};
    if (count <= 0) return found;
    const auto tails = [](double x) {
        const double r = 1 / x, s = r * r;
        return Pair{r / 2 + s * (1. / 12 - s * (1. / 120 - s * (1. / 252 - s / 240))),
                    r * (1. / 12 - s * (1. / 360 - s * (1. / 1260 - s / 1680)))};
    };
    const double end = least + count, growth = std::log1p(count / least);
    const Pair low = tails(least), high = tails(end);
    return found += {growth + low.first - high.first,
                     (least - 0.5) * growth + count * (std::log(end) - 1) + high.second - low.second};
}

// Running sums of weights by rank.
class FenwickTree {
    std::vector<double> sums;

  public:
    explicit FenwickTree(Index size) : sums(size + 1) {}
    void add(Index rank, double weight) {
        for (++rank; rank < Index(sums.size()); rank += rank & -rank) sums[rank] += weight;
    }
    double below(Index rank) const {
        double total = 0;
        for (; rank > 0; rank -= rank & -rank) total += sums[rank];
        return total;
    }
};

}  // namespace

void risk_sums(const Stay* stays, const double* weight, const double* scores, Index rows, RiskSums* out, Index cells) {
    sum_by_cell(rows, out, cells, [&](Index row, Index count, RiskSums* sums) {
        double risks[kBlock];
        find_risks(scores + row, weight ? weight + row : nullptr, count, risks);
        for (Index i = 0; i < count; ++i) {
            const Stay stay = stays[row + i];
            const double own = weight ? weight[row + i] : 1, event = stay.is_event() & (own > 0);
            RiskSums& cell = sums[stay.exit()];
            cell = {cell.leaving + risks[i], cell.event_risk + event * risks[i], cell.event_weight + event * own,
                    cell.event_rows + event};
            if (stay.entry) sums[stay.entry].leaving -= risks[i];
        }
    });
}

void competing_sums(const Stay* stays, const double* weight, const double* scores, Index rows, CompetingSums* out,
                    Index cells) {
    sum_by_cell(rows, out, cells, [&](Index row, Index count, CompetingSums* sums) {
        double risks[kBlock];
        find_risks(scores + row, weight ? weight + row : nullptr, count, risks);
        for (Index i = 0; i < count; ++i) {
            const Stay stay = stays[row + i];
            const double own = weight ? weight[row + i] : 1, competing = stay.is_competing();
            CompetingSums& cell = sums[stay.exit()];
            cell = {cell.leaving_weight + own, cell.weight + competing * own, cell.risk + competing * risks[i]};
            if (stay.entry) sums[stay.entry].leaving_weight -= own;
        }
    });
}

void grouped_sums(const Stay* stays, const double* weight, const double* scores, Index rows, const double* grouped,
                  Pair* out, Index cells) {
    sum_by_cell(rows, out, cells, [&](Index row, Index count, Pair* sums) {
        double risks[kBlock];
        find_risks(scores + row, nullptr, count, risks);
        const GroupedEvents events(stays + row, risks, count, grouped);
        for (Index i = 0; i < events.count; ++i) {
            const Index at = row + events.rows[i];
            const double own = weight ? weight[at] : 1;
            sums[stays[at].exit()] += {own * events.pulls[i], own * events.curvatures[i]};
        }
    });
}

void running_sums(const double* values, Index columns, const std::int64_t* starts, Index strata, bool backwards,
                  double* out) {
    const Index step = backwards ? -columns : columns;
    for (Index stratum = 0; stratum < strata; ++stratum) {
        Index at = columns * (backwards ? starts[stratum + 1] - 1 : starts[stratum]);
        std::fill_n(out + at, columns, 0.0);
        for (Index left = starts[stratum + 1] - starts[stratum] - 1; left > 0; --left, at += step)
            for (Index column = 0; column < columns; ++column)
                out[at + step + column] = out[at + column] + values[at + column];
    }
}

void hazards(const RiskSums* sums, const double* lingering, const std::int64_t* starts, Index strata,
             bool weights_are_copies, Hazard* out) {
    for (Index stratum = 0; stratum < strata; ++stratum) {
        double risk = 0, cumulative = 0;
        out[starts[stratum]] = {};
        for (Index cell = starts[stratum + 1] - 1; cell > starts[stratum]; --cell) {
            const RiskSums& own = sums[cell];
            risk += own.leaving;
            out[cell] = {};
            if (!(own.event_risk > 0)) continue;
            // Each tied event takes an equal share of their risk out of the set, so the set is measured in shares.
            const double ties = weights_are_copies ? std::ceil(own.event_weight * (1 - 1e-12)) : own.event_rows;
            const double each = own.event_weight / ties, share = own.event_risk / ties;
            const double size = std::max((lingering ? risk + lingering[cell] : risk) / share, ties);
            const auto [inverses, logarithms] = sums_over_ties(size - (ties - 1), ties);
            const double spared = ties == 1 ? 0 : std::max(size * inverses - ties, 0.0) / ties;
            const double scale = each / share;
            out[cell] = {scale * inverses, scale * spared, logarithms / ties - std::log(scale)};
        }
        for (Index cell = starts[stratum]; cell < starts[stratum + 1]; ++cell)
            out[cell].cumulative = cumulative += out[cell].cumulative;
    }
}

LossSums cox_derivatives(const Stay* stays, const double* weight, const double* scores, Index rows,
                         const Hazard* hazards, const double* later, const double* grouped, Pair* out) {
    double sums[4];
    sum_chunks(Chunks(rows, 4096, 32), 4, sums, [&](Index begin, Index end, double* part) {
        double risks[kBlock];
        for (Index row = begin; row < end; row += kBlock) {
            const Index count = std::min(kBlock, end - row);
            find_risks(scores + row, nullptr, count, risks);
            LossSums block;
            for (Index i = 0; i < count; ++i) {
                const Stay stay = stays[row + i];
                const Hazard& exit = hazards[stay.exit()];
                const double own = weight ? weight[row + i] : 1, event = stay.is_event();
                double borne = exit.cumulative - hazards[stay.entry].cumulative - event * exit.spared;
                if (later) borne += stay.is_competing() * later[stay.exit()];
                const double expected = risks[i] * std::max(borne, 0.0), slope = expected - event;
                out[row + i] = {own * slope, own * expected};
                block = {block.loss + own * event * (exit.log_risk - scores[row + i]), block.slope + own * slope,
                         block.curvature + own * expected, block.squared_slope + own * slope * slope};
            }
            if (grouped) {  // such an event's likelihood is its chance, in the place of exp(score)
                const GroupedEvents events(stays + row, risks, count, grouped);
                for (Index i = 0; i < events.count; ++i) {
                    const Index at = row + events.rows[i];
                    const double own = weight ? weight[at] : 1;
                    if (!(own > 0)) continue;
                    const Pair before = out[at], more{own * (1 - events.pulls[i]), own * events.curvatures[i]};
                    out[at] += more;
                    block = {block.loss + own * (scores[at] - std::log(events.chances[i])), block.slope + more.first,
                             block.curvature + more.second,
                             block.squared_slope + more.first * (before.first + out[at].first) / own};
                }
            }
            part[0] += block.loss, part[1] += block.slope, part[2] += block.curvature, part[3] += block.squared_slope;
        }
    });
    return {sums[0], sums[1], sums[2], sums[3]};
}

Pair concordant_pairs(const Stay* stays, const double* weight, const double* event_weight, const std::int64_t* ranks,
                      const std::int64_t* by_exit, const std::int64_t* by_entry, Index rows) {
    // From the last cell back, the tree holds those who outlast an event in this one.
    const Index n_ranks = rows ? *std::max_element(ranks, ranks + rows) + 1 : 0;
    FenwickTree tree(n_ranks);
    Pair found;
    for (Index added = 0, removed = 0, at = 0; at < rows; ++at) {
        const Index row = by_exit[at];
        const std::int32_t key = stays[row].exit_and_ending;
        if (!stays[row].is_event()) continue;
        for (; added < rows && (stays[by_exit[added]].exit_and_ending ^ 1) > (key ^ 1); ++added)
            tree.add(ranks[by_exit[added]], weight[by_exit[added]]);
        for (; removed < rows && stays[by_entry[removed]].entry >= stays[row].exit(); ++removed)
            tree.add(ranks[by_entry[removed]], -weight[by_entry[removed]]);
        const double agreeing = (tree.below(ranks[row]) + tree.below(ranks[row] + 1)) / 2;
        found += {event_weight[row] * tree.below(n_ranks), event_weight[row] * agreeing};
    }
    return found;
}

}  // namespace icpath
