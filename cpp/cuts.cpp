// Where a column may be cut: at even shares of its weight, and at round numbers.
#include <cmath>
#include <numeric>

#include "kernels.hpp"

namespace icpath {
namespace {

const auto kPowersOfTen = [] {
    std::array<double, 309> found{1.0};
    for (int p = 1; p < 309; ++p) found[p] = p <= 22 ? found[p - 1] * 10 : std::pow(10.0, p);
    return found;
}();

// Exact for powers up to 22 either way, because both operands of the one rounding are then exact.
inline double times_power_of_ten(double whole, int power) {
    return power >= 0 ? whole * kPowersOfTen[power] : whole / kPowersOfTen[-power];
}

}  // namespace

RoundCut roundest(double below, double above, bool closed_left) {
    const auto divides = [&](double cut) {
        return closed_left ? below < cut && cut <= above : below <= cut && cut < above;
    };
    if (divides(0)) return {0, kRoundnessOfZero};
    const double middle = below / 2 + above / 2;
    const int top = static_cast<int>(std::floor(std::log10(std::max(std::abs(below), std::abs(above)))));
    const auto nearest = [&](int step, int power) {  // of the multiples that divide; infinite if none does
        const double first = std::floor(times_power_of_ten(middle, -power) / step);
        double best = HUGE_VAL;
        for (const double multiple : {first, first + 1}) {
            const double cut = times_power_of_ten(multiple * step, power);
            if (divides(cut) && !(std::abs(best - middle) <= std::abs(cut - middle))) best = cut;
        }
        return best;
    };
    for (int power = std::min(top, 308); power > std::max(top - 16, -308); --power) {
        const double cut = nearest(1, power);
        if (cut == HUGE_VAL) continue;
        const double by_fives = nearest(5, power);
        return by_fives == HUGE_VAL ? RoundCut{cut, double(power)} : RoundCut{by_fives, power + 0.5};
    }
    return {closed_left ? above : below, top - 16.0};
}

Index equal_weight_ends(const double* weights, Index size, Index count, std::int64_t* out) {
    // A value that would fill a bin gets one to itself, and the rest share what bins remain.
    const double total = sum(weights, size);
    double share = total / count, heavy_from = HUGE_VAL;
    Index heavy = 0;
    for (;;) {
        Index found = 0;
        double taken = 0;
        const auto is_heavy = [least = share * (1 - kTie)](double weight) { return weight >= least; };
        for (auto at = weights; (at = std::find_if(at, weights + size, is_heavy)) != weights + size; ++at)
            ++found, taken += *at;
        if (found <= heavy || 2 * found >= count - 1) break;
        heavy = found, heavy_from = share * (1 - kTie), share = (total - taken) / (count - 2 * found);
    }
    Index ends = 0, filled = 0;
    double reached = 0;
    for (Index i = 0; i < size; ++i) {
        const double next = (filled + 1) * (share * (1 - kTie));
        while (!heavy && size > count && i + 1 < size && reached + weights[i] < next) reached += weights[i++];
        bool is_end = size <= count || i + 1 == size || weights[i] >= heavy_from || weights[i + 1] >= heavy_from;
        reached += weights[i] >= heavy_from ? 0 : weights[i];
        for (; filled + 1 < count - 2 * heavy && reached >= (filled + 1) * (share * (1 - kTie)); ++filled)
            is_end = true;
        if (is_end) out[std::min(ends++, count - 1)] = i;  // only rounding could make too many
    }
    return std::min(ends, count);
}

Index quantile_ends(const double* weights, Index size, Index count, std::int64_t* out) {
    // About a tenth of the bins go to the tails, where each is then about half as wide as the one before.
    constexpr double kManyValues = 1000, kTailEmphasis = 0.007, kThinnestTail = 2e-4;
    if (size <= kManyValues) return equal_weight_ends(weights, size, count, out);
    std::vector<double> stressed(size);
    std::partial_sum(weights, weights + size, stressed.begin());
    const double total = stressed.back();
    for (Index i = 0; i < size; ++i) {
        const double share = stressed[i] / total;
        stressed[i] = weights[i] * (1 + kTailEmphasis / (std::min(share, 1 - share) + kThinnestTail));
    }
    return equal_weight_ends(stressed.data(), size, count, out);
}

void round_grid(const double* weights, const double* roundness, Index cuts, Index count, double reach, bool* out) {
    std::vector<std::int64_t> ends(cuts + 1);
    const Index quantiles = equal_weight_ends(weights, cuts + 1, count, ends.data()) - 1;
    const double heavy = std::accumulate(weights, weights + cuts + 1, 0.0) / count;
    std::fill_n(out, cuts, false);
    for (Index q = 0; q < quantiles; ++q) {
        const Index at = ends[q];
        const bool is_beside_heavy = std::max(weights[at], weights[at + 1]) >= heavy;
        const Index allowed = is_beside_heavy ? 0 : static_cast<Index>(reach * cuts / count);
        Index best = at;
        for (Index distance = 1; distance <= allowed; ++distance)
            for (const Index cut : {at - distance, at + distance})
                if (cut >= 0 && cut < cuts && roundness[cut] > roundness[best]) best = cut;
        out[best] = true;
    }
}

}  // namespace icpath
