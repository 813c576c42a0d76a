// From histograms to the best ramps on one feature. A ramp is the mean of the steps between its knots, so its sum under
// any weights is the difference of two running integrals, over its width. Each bin stands at the middle of its values.
#include <cmath>

#include "kernels.hpp"

namespace icpath {
namespace {

// The weights under which ramps are summed. The curvature times each active term follows.
enum Weights { kSlope, kCurvature, kWeight, kExcess, kMargin, kOwn };

struct Shape {  // a ramp between two knots, by their places
    Index low, high;
    bool falls, with_missing;
};

struct Sums {
    double slope, weight, excess, squared_weight;
    double unexplained;  // the curvature that the feature's active terms cannot take up
};

// As `term_ridges` in selection/candidates/cuts.py. `total` is the weight of all rows.
struct Ridge {
    double ridge, decay, per_total;

    double operator()(double weight, double squared_weight, double excess) const {
        const double spread = squared_weight - weight * weight * per_total, as_step = weight * (1 - weight * per_total);
        const double allowance = decay * excess;
        return decay == 0 ? ridge : ridge * spread * spread / (spread * as_step + allowance * allowance + 1e-300);
    }
};

// The sums of all ramps that span the same number of knots, by their lower knot. The sweep widens them together.
struct Spans {
    // The curvature along each term of the basis follows.
    enum Row { kCurvature, kSquaredCurvature, kWeight, kSquaredWeight, kExcess, kMargin, kSlope, kBasis };

    Index count, rows;
    const double *knots, *costs;
    std::vector<double> added, sums;  // by row and knot: from each knot to the next, and over the present span
    std::vector<double> scale;        // one over the width

    const double* operator[](Index row) const { return &sums[row * count]; }
};

// One way to continue ramps outside their knots.
struct Ends {
    bool falls, with_missing;
    std::vector<double> outside;  // by row of `Spans`, what that adds
};

// What a ramp must promise to be worth a closer look.
struct Hurdle {
    Ridge ridge;
    double per_level, best, dispersion;
    bool by_rate;  // whether it must have its base rate's sign
};

ICPATH_WIDE void widen(Spans& spans, Index span) {
    const Index n = spans.count - span;
    const double* knots = spans.knots;
    double* __restrict scale = spans.scale.data();
    for (Index low = 0; low < n; ++low) scale[low] = 1 / (knots[low + span] - knots[low]);
    for (Index row = 0; row < spans.rows; ++row) {
        double* __restrict sums = &spans.sums[row * spans.count];
        const double* added = &spans.added[row * spans.count + span - 1];
        for (Index low = 0; low < n; ++low) sums[low] += added[low];
        if (row != Spans::kSquaredCurvature && row != Spans::kSquaredWeight) continue;
        const double* plain = added - spans.count;
        for (Index low = 0; low < n; ++low) sums[low] += 2 * (knots[low + span - 1] - knots[low]) * plain[low];
    }
}

// Each ramp's curvature that the basis cannot take up, or 0 if it fails the hurdle.
ICPATH_WIDE void find_promising(const Spans& spans, Index span, const Ends& ends, Hurdle hurdle,
                                double* __restrict unexplained) {
    const Index n = spans.count - span;
    const double *scales = spans.scale.data(), *costs = spans.costs, *outside = ends.outside.data();
    const double falls = ends.falls, way = 1 - 2 * falls, by_rate = hurdle.by_rate;
    const auto sum = [&](Index row, Index low) { return outside[row] + way * scales[low] * spans[row][low]; };
    const auto squares = [&](Index row, Index low) {
        return outside[row] + scales[low] * (scales[low] * spans[row + 1][low] - 2 * falls * spans[row][low]);
    };
    std::fill_n(unexplained, n, 0.0);
    for (Index row = Spans::kBasis; row < spans.rows; ++row)
        for (Index low = 0; low < n; ++low) unexplained[low] -= sum(row, low) * sum(row, low);
    for (Index low = 0; low < n; ++low) {
        const double mean = sum(Spans::kCurvature, low), square = squares(Spans::kCurvature, low);
        const double rest = unexplained[low] + square - mean * mean * hurdle.per_level;
        const double slope = sum(Spans::kSlope, low), excess = sum(Spans::kExcess, low);
        const double ridge = hurdle.ridge(sum(Spans::kWeight, low), squares(Spans::kWeight, low), excess);
        const double needed = (hurdle.best + costs[low] + costs[low + span]) * 2 * hurdle.dispersion;
        const bool passes = (slope * slope > needed * (rest + ridge)) & (by_rate * slope * excess <= 0);
        unexplained[low] = (passes & (rest > 1e-7 * square)) ? rest : 0;
    }
}

class RampScan {
  public:
    RampScan(const ScanInput& input, Index position, bool given_is_active)
        : in_(input),
          feature_(input.features[position]),
          layout_(input.layout[feature_]),
          missing_(layout_.ordered + layout_.special),
          count_(input.knots.counts[feature_]),
          paired_(!input.given.always()),
          bend_(input.knots.bends[feature_]),
          after_(input.knots.after + feature_ * input.knots.most),
          knots_(input.knots.values + feature_ * input.knots.most),
          costs_(input.knots.costs + feature_ * input.knots.most),
          signs_(input.knots.signs + feature_ * input.knots.most),
          centres_(input.knots.centres + feature_ * input.width) {
        for (Index r = 0; r < in_.n_active; ++r)
            if (const Condition* own = in_.active[r].beside(in_.given); own && Index(own->feature) == feature_)
                own_.push_back({*own, in_.coef[r]});
        weigh(position);
        ridge_ = {in_.ridge[feature_], in_.ridge_decay[feature_], 1 / whole_[kMargin]};
        level_ = !paired_ || given_is_active ? whole_[kCurvature] + 1e-300 : in_.overall.second;
        for (Index j = 0; j < active(); ++j)
            for (Index k = 0; k < active(); ++k)
                own_gram_[j * active() + k] -= whole_[kOwn + j] * whole_[kOwn + k] / level_;
        integrate();
    }

    Index active() const { return own_.size(); }

    // The best ramp to add or, if `replaced` names an active term, to put in its place.
    Candidate best(Index replaced) {
        replaced_ = replaced;
        const double to_beat = project();
        best_ = {{}, kFree, 0, 0, replaced < 0 ? -HUGE_VAL : to_beat, false};
        sweep();
        if (!best_.found) return best_;

        Condition& ramp = best_.rule.first;
        ramp = {std::uint64_t(feature_), {}, knots_[shape_.low], knots_[shape_.high]};
        if (shape_.falls) std::swap(ramp.start, ramp.end);
        for (Index bin = 0; bin < layout_.ordered; ++bin)
            if (shape_.falls ? bin <= after_[shape_.high] : bin > after_[shape_.low]) ramp.add(bin);
        if (shape_.with_missing) ramp.add(missing_);
        best_.rule.join(in_.given), best_.gain -= to_beat;
        return best_;
    }

  private:
    struct Own {
        Condition condition;
        double coef;
        Sums sums{};
    };

    Index kinds() const { return kOwn + active(); }

    // Each bin's weights of every kind, their totals, and the active terms' own sums.
    void weigh(Index position) {
        const Pair *slopes = in_.slopes + position * in_.width, *totals = in_.totals + position * in_.width;
        const Pair* margins = in_.margins + position * in_.width;
        const double drift = in_.overall.first / in_.overall.second;  // the intercept takes this up
        by_bin_.resize((missing_ + 1) * kinds()), own_gram_.resize(active() * active());
        ordered_.resize(kinds()), whole_.resize(kinds());
        std::vector<double> values(active());
        for (Index bin = 0; bin <= missing_; ++bin) {
            double* own = &by_bin_[bin * kinds()];
            own[kSlope] = slopes[bin].first - drift * slopes[bin].second, own[kCurvature] = slopes[bin].second;
            own[kWeight] = totals[bin].first, own[kExcess] = totals[bin].second, own[kMargin] = margins[bin].first;
            for (Index j = 0; j < active(); ++j) {
                const Condition& condition = own_[j].condition;
                const bool in_part = condition.is_ramp() && bin < layout_.ordered;
                const double value = values[j] = !condition.has(bin) ? 0 : in_part ? condition.share(centres_[bin]) : 1;
                Sums& sums = own_[j].sums;
                sums.slope += value * own[kSlope], sums.excess += value * own[kExcess];
                sums.weight += value * own[kWeight], sums.squared_weight += value * value * own[kWeight];
                own[kOwn + j] = value * own[kCurvature];
                for (Index k = 0; k <= j; ++k) own_gram_[j * active() + k] += own[kOwn + j] * values[k];
            }
            if (bin == layout_.ordered) ordered_ = whole_;
            for (Index kind = 0; kind < kinds(); ++kind) whole_[kind] += own[kind];
        }
        for (Index j = 0; j < active(); ++j)
            for (Index k = 0; k < j; ++k) own_gram_[k * active() + j] = own_gram_[j * active() + k];
        at_missing_ = &by_bin_[missing_ * kinds()];
    }

    // Let W(t) be the sum of some weights above t. From each knot k to the next, the integral of W(t) gives a ramp's
    // sums, and that of 2 (t - k) W(t) gives its squares.
    void integrate() {
        stretch_.assign(count_ * kinds(), 0), squared_.assign(count_, {}), above_.resize(count_);
        std::vector<double> beyond(kinds());
        for (Index k = count_ - 1, bin = layout_.ordered - 1; k >= 0; --k) {
            double* own = &stretch_[k * kinds()];
            if (k + 1 < count_) {
                const double width = knots_[k + 1] - knots_[k];
                for (Index kind = 0; kind < kinds(); ++kind) own[kind] = width * beyond[kind];
                squared_[k] = {width * width * beyond[kCurvature], width * width * beyond[kWeight]};
            }
            for (; bin > after_[k]; --bin) {
                const double way = k + 1 < count_ ? centres_[bin] - knots_[k] : 0, *weights = &by_bin_[bin * kinds()];
                for (Index kind = 0; kind < kinds(); ++kind)
                    own[kind] += way * weights[kind], beyond[kind] += weights[kind];
                squared_[k] += {way * way * weights[kCurvature], way * way * weights[kWeight]};
            }
            above_[k] = beyond[kWeight];
        }
    }

    // Makes the kinds of weight that a sweep needs at every pair of knots: the slope without the replaced term, and the
    // curvature along each of an orthonormal basis of the other terms. Returns the replaced term's own net gain.
    double project() {
        std::vector<Index> order;
        for (Index j = 0; j < active(); ++j)
            if (j != replaced_) order.push_back(j);
        if (replaced_ >= 0) order.push_back(replaced_);
        const Index size = active(), lines = count_ + 2;
        basis_ = size - (replaced_ >= 0), projected_.resize(lines * (size + 1));
        std::vector<double> factor(size * size), inverse(size);  // Cholesky's; a term that adds nothing gets zeros
        for (Index a = 0; a < size; ++a)
            for (Index b = 0; b <= a; ++b) {
                double rest = own_gram_[order[a] * size + order[b]];
                for (Index k = 0; k < b; ++k) rest -= factor[a * size + k] * factor[b * size + k];
                if (a == b) inverse[a] = rest > kTie * in_.overall.second ? 1 / std::sqrt(rest) : 0;
                factor[a * size + b] = rest * inverse[b];
            }
        const double length = replaced_ < 0 ? 0 : factor.back(),
                     taken = replaced_ < 0 ? 0 : own_[replaced_].coef * length;
        for (Index line = 0; line < lines; ++line) {
            const double* raw = line < count_    ? &stretch_[line * kinds()]
                                : line == count_ ? ordered_.data()
                                                 : at_missing_;
            double* out = &projected_[line * (size + 1)];
            for (Index a = 0; a < size; ++a) {
                double rest = raw[kOwn + order[a]] - raw[kCurvature] * whole_[kOwn + order[a]] / level_;
                for (Index k = 0; k < a; ++k) rest -= factor[a * size + k] * out[1 + k];
                out[1 + a] = rest * inverse[a];
            }
            out[0] = raw[kSlope] - taken * out[size];
        }
        if (replaced_ < 0) return 0;
        const Own& own = own_[replaced_];
        Sums sums = own.sums;
        sums.slope -= taken * length, sums.unexplained = length * length;
        return gain(sums, ridge(sums)) * (1 + 1e-6) - cost_of(own.condition);
    }

    double cost_of(const Condition& condition) const {
        if (!condition.is_ramp()) return step_cost(condition, layout_, in_.cost + feature_ * in_.width);
        const auto at = [&](double knot) {
            return costs_[std::lower_bound(knots_, knots_ + count_ - 1, knot) - knots_];
        };
        return at(condition.start) + at(condition.end);
    }

    double ridge(const Sums& sums) const { return ridge_(sums.weight, sums.squared_weight, sums.excess); }

    double gain(const Sums& sums, double ridge) const {
        return estimated_gain(in_, sums.slope, std::max(sums.unexplained, 0.0) + ridge, replaced_ < 0);
    }

    // What the coefficient of a rise between two knots may be.
    std::int8_t declared(Index low, Index high) const {
        if (!bend_) return signs_[low] == signs_[high - 1] ? signs_[low] : kClosed;
        const bool bends_low = low > 0, bends_high = high + 1 < count_;
        return static_cast<std::int8_t>(bends_low && bends_high ? kClosed : bend_ * (bends_low - bends_high));
    }

    // By row of `Spans`, from one line of weights and of `projected_`.
    std::vector<double> rows_of(const double* raw, Pair squared, Index line) const {
        std::vector<double> rows{raw[kCurvature], squared.first, raw[kWeight],
                                 squared.second,  raw[kExcess],  raw[kMargin]};
        const double* projected = &projected_[line * (active() + 1)];
        rows.insert(rows.end(), projected, projected + basis_ + 1);
        return rows;
    }

    std::vector<Ends> all_ends() const {
        const std::vector<double> ordered = rows_of(ordered_.data(), {}, count_),
                                  missing = rows_of(at_missing_, {}, count_ + 1);
        std::vector<Ends> found;
        for (const bool falls : {false, true})
            for (const bool with_missing : {false, true}) {
                if ((falls && !paired_) || (with_missing && is_thin(in_, at_missing_[kMargin]))) continue;
                found.push_back({falls, with_missing, {}});
                for (std::size_t row = 0; row < ordered.size(); ++row)
                    found.back().outside.push_back(falls * ordered[row] + with_missing * missing[row]);
            }
        return found;
    }

    void sweep() {
        const Index rows = Spans::kBasis + basis_;
        const std::vector<double> zeros(rows * count_);
        Spans spans{count_, rows, knots_, costs_, zeros, zeros, std::vector<double>(count_)};
        for (Index k = 0; k < count_; ++k) {
            const std::vector<double> added = rows_of(&stretch_[k * kinds()], squared_[k], k);
            for (Index row = 0; row < rows; ++row) spans.added[row * count_ + k] = added[row];
        }
        const auto is_by_rate = [](std::int8_t sign) { return sign == kBaseRate || sign == kClosed; };
        const bool by_rate =
            in_.given_sign == kBaseRate || (!bend_ && std::all_of(signs_, signs_ + count_ - 1, is_by_rate));
        const std::vector<Ends> ways = all_ends();
        std::vector<double> unexplained(count_);
        for (Index span = 1; span < count_; ++span) {
            widen(spans, span);
            for (const Ends& ends : ways) {
                find_promising(spans, span, ends, {ridge_, 1 / level_, best_.gain, in_.dispersion, by_rate},
                               unexplained.data());
                for (Index low = 0; low + span < count_; ++low)
                    if (unexplained[low] > 0)
                        consider({low, low + span, ends.falls, ends.with_missing}, spans, ends, unexplained[low]);
            }
        }
    }

    void consider(Shape shape, const Spans& spans, const Ends& ends, double unexplained) {
        const double scale = spans.scale[shape.low], rise = scale * spans[Spans::kWeight][shape.low];
        const auto sum = [&](Index row) {
            return ends.outside[row] + (shape.falls ? -scale : scale) * spans[row][shape.low];
        };
        // The weight, times the share, times what is left of it.
        const double between = rise - scale * scale * spans[Spans::kSquaredWeight][shape.low],
                     weight = sum(Spans::kWeight);
        const Sums sums{sum(Spans::kSlope), weight, sum(Spans::kExcess), weight - between, unexplained};
        std::int8_t wanted = declared(shape.low, shape.high);
        if (shape.falls && std::abs(wanted) == 1) wanted = static_cast<std::int8_t>(-wanted);
        const std::int8_t downhill = sums.slope < 0 ? 1 : -1;
        if (wanted == kClosed || wanted == -downhill || in_.given_sign == -downhill) return;
        if ((wanted == kBaseRate || in_.given_sign == kBaseRate) && sums.excess * downhill <= in_.least_excess) return;
        // A ramp needs its support on both sides, and rows on the way, or it would be a step. A convex feature's must
        // reach its furthest value, however few come near it, so there any row beyond the other knot counts in full.
        const double least = in_.least_support * (1 - kTie);
        const double upper = bend_ ? above_[shape.low] : rise,
                     lower = ordered_[kWeight] - (bend_ ? above_[shape.high] : upper);
        if (std::min(upper, lower) < least || (!bend_ && between < least / 8)) return;
        if (paired_ && sum(Spans::kMargin) - sums.weight < least) return;
        const double cost = costs_[shape.low] + costs_[shape.high], own_ridge = ridge(sums),
                     gained = gain(sums, own_ridge);
        if (gained <= (best_.gain + cost) * (1 + kTie)) return;
        const bool free = wanted == kFree && in_.given_sign == kFree;
        best_ = {{}, free ? kFree : downhill, cost, own_ridge, gained - cost, true}, shape_ = shape;
    }

    const ScanInput& in_;
    const Index feature_;
    const Layout layout_;
    const Index missing_, count_;
    const bool paired_;
    const int bend_;
    const std::int64_t* after_;
    const double *knots_, *costs_;
    const std::int8_t* signs_;
    const double *centres_, *at_missing_ = nullptr;
    std::vector<Own> own_;
    std::vector<double> by_bin_, ordered_, whole_, own_gram_, stretch_, above_, projected_;
    std::vector<Pair> squared_;
    double level_ = 0;  // the curvature of the constant about which terms are centred
    Ridge ridge_{};
    Index replaced_ = -1, basis_ = 0;
    Candidate best_;
    Shape shape_{};
};

}  // namespace

std::vector<Candidate> scan_ramps(const ScanInput& in, Index position, bool given_is_active) {
    RampScan feature(in, position, given_is_active);
    std::vector<Candidate> found;
    for (Index replaced = -1; replaced < feature.active(); ++replaced) found.push_back(feature.best(replaced));
    return found;
}

}  // namespace icpath
