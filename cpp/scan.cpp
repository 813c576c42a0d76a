// From histograms to a shortlist of rules. Gains here are estimates: they allow for the active
// rules on the same feature only. The search then weighs the shortlist against all of them.
#include <bitset>
#include <cmath>
#include <iterator>

#include "kernels.hpp"

namespace icpath {
namespace {

struct Sums {
    double slope = 0, weight = 0, excess = 0, margin = 0;
    double unexplained = 0;  // the curvature that the feature's active rules cannot take up
    double taken = 0;        // its curvature in `group`, which waits here while the bins stay in that group
    Bin group = 0;
};

class FeatureScan {
  public:
    FeatureScan(const ScanInput& input, Index position, bool given_is_active)
        : in_(input),
          feature_(input.features[position]),
          layout_(input.layout[feature_]),
          missing_(layout_.ordered + layout_.special),
          paired_(!input.given.always()),
          centred_(!paired_ || given_is_active),
          slopes_(input.slopes + position * input.width),
          totals_(input.totals + position * input.width),
          margins_(input.margins + position * input.width),
          steps_(input.steps + feature_ * input.width),
          cost_(input.cost + feature_ * input.width) {
        for (Index b = 0; b <= missing_; ++b) weight_ += totals_[b].first, all_weight_ += margins_[b].first;
        std::copy_n(input.order + feature_ * input.width, missing_ + 1, order_);
        for (Index r = 0; r < in_.n_active; ++r)
            if (const Condition* own = in_.active[r].beside(in_.given);
                own && Index(own->feature) == feature_ && !own->is_ramp())
                own_.push_back({*own, in_.coef[r], 0, 0});
        for (Index b = layout_.ordered; b < missing_; ++b) special_weight_ += totals_[b].first;
        ordered_weight_ = weight_ - special_weight_ - totals_[missing_].first;
        find_cells();
        for (Own& own : own_)
            for (const Cell& cell : cells_) {
                const bool holds = own.condition.has(cell.first_bin);
                own.weight += holds ? cell.weight : 0;
                own.low_weight += holds == own.condition.has(0) ? cell.ordered_weight : 0;
            }
    }

    Index active() const { return own_.size(); }

    // The best rule to add or, if `replaced` names an active one, to put in its place.
    Candidate best(Index replaced) {
        replaced_ = replaced;
        prepare(replaced);
        if (layout_.nominal == kBySlope) order_by_slope();
        best_ = {{}, -HUGE_VAL, 0, 0, 0, 0, kFree};
        if (replaced >= 0)
            best_.gain = gain(sum_over(own_[replaced].condition)) * (1 + 1e-6) -
                         step_cost(own_[replaced].condition, layout_, cost_);
        const double to_beat = replaced >= 0 ? best_.gain : 0;
        const bool has_missing = totals_[missing_].first > 0 && !stays_out(missing_) && !layout_.nominal;
        // Alone, a condition and its opposite make the same rule, unless special codes are in neither.
        const bool reversible = !paired_ && (layout_.nominal || !layout_.special);
        for (int high = 0; high <= int(!reversible); ++high)
            for (int with_missing = 0; with_missing <= int(has_missing); ++with_missing)
                if (may_join(high)) sweep(high, with_missing);
        for (Index bin = layout_.ordered; bin <= missing_ && !given_here(); ++bin)
            consider(add(start(), bin), static_cast<std::int8_t>(layout_.outside), cost_[missing_], {false, 0, bin});
        if (!best_.weight) return {};

        Candidate found{
            {{std::uint64_t(feature_), {}, 0, 0}, {}}, best_.sign, best_.cost, best_.ridge, best_.gain - to_beat, true};
        Cut cut = best_.cut;
        if (reversible && cut.length && best_.weight > weight_ / 2 * (1 + kTie) && keeps_sign_if_reversed()) {
            // The smaller side is named.
            cut = {true, positions() - cut.length, has_missing && cut.outside < 0 ? missing_ : -1};
            found.sign = static_cast<std::int8_t>(-found.sign);
        }
        for (Index k = 0; k < cut.length; ++k)
            if (!stays_out(bin_at(cut.high, k))) found.rule.first.add(bin_at(cut.high, k));
        if (cut.outside >= 0) found.rule.first.add(cut.outside);
        found.rule.join(in_.given);
        return found;
    }

  private:
    struct Own {
        Condition condition;
        double coef, weight;
        double low_weight;  // of the ordered bins below its cut; all of them if it has none
    };

    struct Cell {  // bins that no active rule tells apart
        Index first_bin;
        double curvature, weight, ordered_weight;
        Bin group;  // shared with the cells from which only the replaced rule parts it
    };

    struct Cut {  // the `length` lowest or highest bins, and one outside the order unless that is -1
        bool high;
        Index length, outside;
    };

    struct Best {
        Cut cut;
        double gain, cost, ridge, weight, excess;
        std::int8_t sign;
    };

    Index positions() const { return layout_.nominal ? missing_ + 1 : layout_.ordered; }
    Index bin_at(bool high, Index k) const { return order_[high ? positions() - 1 - k : k]; }
    bool given_here() const { return paired_ && Index(in_.given.feature) == feature_; }

    // A thin bin outside an order joins neither side of a cut, since a few rows would choose the side by chance.
    bool stays_out(Index bin) const {
        return (layout_.nominal || bin == missing_) && is_thin(in_, margins_[bin].first);
    }

    // Whether the best rule's opposite has the opposite base-rate sign, though some rows are in neither.
    bool keeps_sign_if_reversed() const {
        double excess = best_.excess;
        for (Index bin = layout_.nominal ? 0 : missing_; bin <= missing_; ++bin)
            excess += stays_out(bin) ? totals_[bin].second : 0;
        return excess == best_.excess || excess * std::copysign(1.0, best_.excess) > in_.least_excess;
    }

    // Two conditions on one feature must be steps that bound it from opposite sides.
    bool may_join(bool high) const {
        return !given_here() || (!layout_.nominal && !in_.given.is_ramp() && in_.given.has(bin_at(high, 0)));
    }

    // Whether all the active rules, but for the `ignored` one, give two bins the same answers.
    bool are_alike(Index a, Index b, Index ignored) const {
        for (Index r = 0; r < active(); ++r)
            if (r != ignored && own_[r].condition.has(a) != own_[r].condition.has(b)) return false;
        return true;
    }

    void find_cells() {
        Condition parted{};  // the bins in which some rule's answer is not that in the bin before
        for (const Own& own : own_)
            for (int word = 0; word < 4; ++word) {
                const std::uint64_t* mask = own.condition.mask;
                parted.mask[word] |= mask[word] ^ (mask[word] << 1 | (word ? mask[word - 1] >> 63 : 0));
            }
        for (Index b = 0; b <= missing_;) {
            std::size_t at = 0;
            while (at < cells_.size() && !are_alike(cells_[at].first_bin, b, -1)) ++at;
            if (at == cells_.size()) cells_.push_back({b, 0, 0, 0, 0});
            Cell cell = cells_[at];
            do {
                cell_[b] = static_cast<Bin>(at);
                cell.curvature += slopes_[b].second, cell.weight += totals_[b].first;
                cell.ordered_weight += b < layout_.ordered ? totals_[b].first : 0;
            } while (++b <= missing_ && !parted.has(b));
            cells_[at] = cell;
        }
    }

    // Groups the cells that the other active rules do not tell apart, and takes one rule's effect away.
    void prepare(Index replaced) {
        groups_ = 0;
        for (auto cell = cells_.begin(); cell != cells_.end(); ++cell) {
            const auto earlier = std::find_if(cells_.begin(), cell, [&](const Cell& other) {
                return !centred_ || are_alike(other.first_bin, cell->first_bin, replaced);
            });
            cell->group = earlier == cell ? static_cast<Bin>(groups_++) : earlier->group;
        }
        const auto is_freed = [&](const Cell& cell) {
            return replaced >= 0 && own_[replaced].condition.has(cell.first_bin);
        };
        std::fill_n(inverse_, groups_, centred_ ? 1e-300 : in_.overall.second);
        std::fill_n(taken_, groups_, 0.0);
        for (const Cell& cell : cells_) {
            inverse_[cell.group] += centred_ ? cell.curvature : 0;
            taken_[cell.group] += is_freed(cell) ? cell.curvature : 0;
        }
        for (Index g = 0; g < groups_; ++g) inverse_[g] = 1 / inverse_[g];
        const double drift = in_.overall.first / in_.overall.second;  // the intercept takes this up
        const double coef = replaced < 0 ? 0 : own_[replaced].coef;
        double shifts[256], *shift = shifts;  // by cell: how far its score falls
        for (const Cell& cell : cells_)
            *shift++ = drift + coef * (is_freed(cell) - taken_[cell.group] * inverse_[cell.group]);
        for (Index b = 0; b <= missing_; ++b) {
            group_[b] = cells_[cell_[b]].group;
            slope_[b] = slopes_[b].first - shifts[cell_[b]] * slopes_[b].second;
        }
    }

    void order_by_slope() {
        const double prior = in_.ridge[feature_];  // which keeps small levels off the ends of the order
        float pull[256];                           // single precision leaves levels tied that differ only by rounding
        for (Index b = 0; b <= missing_; ++b)
            pull[b] = totals_[b].first > kTie * all_weight_
                          ? static_cast<float>(-slope_[b] / (slopes_[b].second + prior))
                          : 0;
        std::stable_sort(order_, order_ + missing_ + 1, [&](Bin a, Bin b) { return pull[a] < pull[b]; });
    }

    Sums start() {
        std::fill_n(taken_, groups_, 0.0);
        return {};
    }

    Sums add(Sums sums, Index bin) {
        const double curvature = slopes_[bin].second;
        if (group_[bin] != sums.group)
            taken_[sums.group] = sums.taken, sums.group = group_[bin], sums.taken = taken_[sums.group];
        sums.unexplained += curvature * (1 - (2 * sums.taken + curvature) * inverse_[sums.group]);
        sums.taken += curvature;
        sums.slope += slope_[bin], sums.margin += margins_[bin].first;
        sums.weight += totals_[bin].first, sums.excess += totals_[bin].second;
        return sums;
    }

    Sums sum_over(const Condition& condition) {
        Sums sums = start();
        for (Index b = 0; b <= missing_; ++b)
            if (condition.has(b)) sums = add(sums, b);
        return sums;
    }

    double ridge(const Sums& sums) const {
        const double spread = sums.weight * (all_weight_ - sums.weight),
                     allowance = in_.ridge_decay[feature_] * sums.excess * all_weight_;
        return in_.ridge[feature_] * spread * spread / (spread * spread + allowance * allowance + 1e-300);
    }

    double resistance(const Sums& sums) const {
        return 2 * in_.dispersion * (std::max(sums.unexplained, 0.0) + ridge(sums) + kTie * in_.overall.second);
    }
    double gain(const Sums& sums) const {
        return estimated_gain(in_, sums.slope, std::max(sums.unexplained, 0.0) + ridge(sums), replaced_ < 0);
    }

    // Whether a cut would make a line of too few rows, or repeat an active rule but for a few rows outside the order.
    bool is_idle(const Sums& sums, Cut cut, double least) const {
        const double missing = totals_[missing_].first, own_side = sums.weight - (cut.outside < 0 ? 0 : missing);
        const double low = cut.high ? ordered_weight_ - own_side : own_side;
        if (std::min(low, ordered_weight_ - low) < least) return true;
        for (Index r = 0; r < active(); ++r) {
            const Own& own = own_[r];
            const double apart = std::abs(own.low_weight - low);
            if (r == replaced_ || apart >= least) continue;
            const bool opposite = own.condition.has(0) == cut.high;
            const bool missing_differs = (own.condition.has(missing_) != (cut.outside >= 0)) != opposite;
            const double outside = (missing_differs ? missing : 0) + (opposite ? special_weight_ : 0);
            if (apart > kTie * weight_ || (outside < least && (centred_ || !opposite))) return true;
        }
        return false;
    }

    void sweep(bool high, bool with_missing) {
        Sums sums = with_missing ? add(start(), missing_) : start();
        for (Index k = 0; k + 1 < positions(); ++k) {
            if (stays_out(bin_at(high, k))) continue;
            sums = add(sums, bin_at(high, k));
            const Index position = high ? positions() - 2 - k : k;
            // Most cuts fall short even without their ridge.
            const double needed = std::max(best_.gain + cost_[position], 0.0) * 2 * in_.dispersion;
            if (sums.slope * sums.slope < needed * sums.unexplained) continue;
            const std::int8_t step = steps_[position];
            const bool turned = !high && (step == 1 || step == -1);  // the low side falls where the step rises
            consider(sums, turned ? static_cast<std::int8_t>(-step) : step, cost_[position],
                     {high, k + 1, with_missing ? missing_ : -1});
        }
    }

    void consider(const Sums sums, std::int8_t declared, double cost, Cut cut) {
        if (sums.slope * sums.slope <= (best_.gain + cost) * (1 + kTie) * resistance(sums) || declared == kClosed)
            return;
        // Each side of the cut needs its support, and so does what the given condition leaves out.
        const double least = in_.least_support * (1 - kTie);
        if (sums.weight < least || weight_ - sums.weight < least) return;
        if (paired_ && sums.margin - sums.weight < least) return;
        if (cut.length && !layout_.nominal && is_idle(sums, cut, least)) return;
        // The sign is that of the way downhill, if all that have a say agree.
        const std::int8_t downhill = sums.slope < 0 ? 1 : -1;
        for (const std::int8_t wanted : {declared, in_.given_sign})
            if (wanted == kBaseRate ? sums.excess * downhill <= in_.least_excess : wanted == -downhill) return;
        for (const Own& own : own_) {  // an active rule again would only share out its coefficient
            const double apart = std::min(std::abs(own.weight - sums.weight),
                                          paired_ ? weight_ : std::abs(weight_ - own.weight - sums.weight));
            if (apart <= kTie * weight_ && (!centred_ || sums.unexplained <= kTie * in_.overall.second)) return;
        }
        if (gain(sums) <= (best_.gain + cost) * (1 + kTie)) return;
        const bool free = declared == kFree && in_.given_sign == kFree;
        best_ = {cut, gain(sums) - cost, cost, ridge(sums), sums.weight, sums.excess, free ? kFree : downhill};
    }

    const ScanInput& in_;
    const Index feature_;
    const Layout layout_;
    const Index missing_;
    const bool paired_, centred_;
    const Pair *slopes_, *totals_, *margins_;
    const std::int8_t* steps_;
    const double* cost_;
    std::vector<Own> own_;
    std::vector<Cell> cells_;
    double weight_ = 0, all_weight_ = 0, ordered_weight_ = 0, special_weight_ = 0;
    Index groups_ = 1, replaced_ = -1;
    Bin order_[256], cell_[256], group_[256];
    double inverse_[256], taken_[256], slope_[256];
    Best best_{};
};

bool are_twins(const Condition& a, const Condition& b, const Layout& layout, const Pair* margins, double least) {
    double apart[2] = {}, together[2] = {};  // in the ordered bins, and outside them
    for (Index bin = 0; bin <= layout.ordered + layout.special; ++bin) {
        (a.has(bin) != b.has(bin) ? apart : together)[bin >= layout.ordered || layout.nominal] += margins[bin].first;
        if (apart[0] >= least && together[0] >= least) return false;
    }
    const auto is_thin = [&](const double* line) { return line[0] < least && (line[0] > 0 || line[1] < least); };
    return is_thin(apart) || is_thin(together);
}

}  // namespace

double step_cost(const Condition& condition, const Layout& layout, const double* cost) {
    Index held = 0;
    for (Index first = 0; first < layout.ordered; first += 64) {
        const Index beyond_order = std::max<Index>(first + 64 - layout.ordered, 0);
        held += (std::bitset<64>(condition.mask[first / 64]) << beyond_order).count();
    }
    if (layout.nominal) return cost[std::max<Index>(held, 1) - 1];
    if (!held) return cost[layout.ordered + layout.special];
    return cost[condition.has(0) ? held - 1 : layout.ordered - held - 1];
}

void find_twins(const Rule* rules, Index n_rules, const Layout* layout, const Pair* margins, Index width,
                const double* gram, double least_weight, double least_curvature, bool* out) {
    for (Index i = 0; i < n_rules; ++i) {
        out[i * n_rules + i] = false;
        for (Index j = 0; j < i; ++j) {
            const Rule &a = rules[i], &b = rules[j];
            const Index feature = a.first.feature;
            const double first = gram[i * n_rules + i], second = gram[j * n_rules + j];
            const double apart = first + second - 2 * std::abs(gram[i * n_rules + j]);
            out[i * n_rules + j] = out[j * n_rules + i] =
                a.second.always() && b.second.always() && a.first.feature == b.first.feature && !a.has_ramp() &&
                        !b.has_ramp()
                    ? are_twins(a.first, b.first, layout[feature], margins + feature * width, least_weight * (1 - kTie))
                    : apart < least_curvature && apart < 0.25 * std::min(first, second);
        }
    }
}

std::vector<Candidate> scan(const ScanInput& in, double* feature_gains) {
    const bool given_is_active = std::any_of(in.active, in.active + in.n_active, [&](const Rule& rule) {
        return rule.second.always() && rule.first == in.given;
    });
    std::vector<Candidate> additions(2 * in.n_features), chosen;  // each feature's best step, and its best ramp
    std::vector<std::vector<Candidate>> slides(in.n_features);
    const Index tasks = std::clamp<Index>(in.n_features * in.width / 1024, 1, std::max<Index>(1, in.n_features));
    parallel_for(tasks, [&](Index task) {
        for (Index f = task; f < in.n_features; f += tasks) {
            FeatureScan feature(in, f, given_is_active);
            additions[2 * f] = feature.best(-1);
            for (Index r = 0; in.limit && r < feature.active(); ++r)
                if (const Candidate slide = feature.best(r); slide.found) slides[f].push_back(slide);
            const bool is_given = !in.given.always() && Index(in.given.feature) == in.features[f];
            if (in.knots.most && in.knots.counts[in.features[f]] > 1 && !is_given) {
                const std::vector<Candidate> ramps = scan_ramps(in, f, given_is_active);
                additions[2 * f + 1] = ramps[0];
                std::copy_if(ramps.begin() + 1, ramps.end(), std::back_inserter(slides[f]),
                             [](const Candidate& each) { return each.found; });
            }
            feature_gains[f] = -HUGE_VAL;
            for (const Candidate& each : {additions[2 * f], additions[2 * f + 1]})
                if (each.found) feature_gains[f] = std::max(feature_gains[f], each.gain);
        }
    });
    for (Index count = 0; count < in.limit; ++count) {
        Candidate* best = nullptr;
        for (Candidate& each : additions)
            if (each.found && (!best || each.gain > best->gain + kTie * (best->gain + best->cost))) best = &each;
        if (!best) break;
        chosen.push_back(*best);
        best->found = false;
    }
    if (!in.limit) return chosen;  // only the gains were asked for
    for (const auto& found : slides) chosen.insert(chosen.end(), found.begin(), found.end());
    return chosen;
}

}  // namespace icpath
