// Steps of several cuts at once along one feature, which a search by single cuts can overlook or overrate.
#include <cmath>

#include "kernels.hpp"

namespace icpath {
namespace {

struct Running {  // sums over the bins before each place
    double slope[257] = {}, mass[257] = {};
    Running(const Pair* bins, Index count) {
        for (Index b = 0; b < count; ++b)
            slope[b + 1] = slope[b] + bins[b].first, mass[b + 1] = mass[b] + bins[b].second;
    }
    double gain(Index start, Index end) const {
        return (slope[end] - slope[start]) * (slope[end] - slope[start]) / (2 * (mass[end] - mass[start]));
    }
};

ICPATH_WIDE double best_last_step(const Running& sums, const double* best, Index starts, Index end) {
    double lanes[4] = {-HUGE_VAL, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL}, values[260];
    for (Index start = 0; start < starts; ++start) values[start] = best[start] + sums.gain(start, end);
    std::fill_n(values + starts, 4, -HUGE_VAL);
    for (Index start = 0; start < starts; start += 4)
        for (int k = 0; k < 4; ++k) lanes[k] = std::max(lanes[k], values[start + k]);
    return *std::max_element(lanes, lanes + 4);
}

}  // namespace

Steps best_steps(const Pair* bins, Index count, double cost, double least_mass) {
    const Running sums(bins, count);
    if (!(sums.mass[count] > least_mass)) return {0, 0};
    while (sums.mass[count - 1] == sums.mass[count]) --count;
    double best[257] = {cost};  // over the bins before each place; the first step needs no cut
    for (Index end = 1, starts = 0; end <= count; ++end) {
        while (starts < end && sums.mass[end] - sums.mass[starts] > least_mass) ++starts;
        const bool is_empty = sums.mass[end] == sums.mass[end - 1];
        best[end] = is_empty && end > 1 && starts ? best[end - 1] : best_last_step(sums, best, starts, end) - cost;
    }
    Index cuts = -1;
    for (Index end = count; end > 0 && sums.mass[end] > least_mass; ++cuts) {
        Index chosen = 0;
        for (Index start = 1; start < end && sums.mass[end] - sums.mass[start] > least_mass; ++start)
            if (best[start] + sums.gain(start, end) > best[chosen] + sums.gain(chosen, end)) chosen = start;
        end = chosen;
    }
    return {best[count] - sums.gain(0, count), cuts};
}

void curve_gains(const Pair* bins, const double* places, Index count, Index degree, double* out) {
    double curve[256], lower[256] = {};  // by Stieltjes's recurrence for orthonormal polynomials
    std::fill_n(curve, count, 1.0);
    for (Index power = 0; power <= degree; ++power) {
        double square = 0, moment = 0, slope = 0;
        for (Index b = 0; b < count; ++b) {
            const double mass = curve[b] * curve[b] * bins[b].second;
            square += mass, moment += mass * places[b], slope += curve[b] * bins[b].first;
        }
        square = std::max(square, 1e-24);
        if (power) out[power - 1] = slope * slope / (2 * square);
        const double length = std::sqrt(square), centre = moment / square;
        for (Index b = 0; b < count; ++b) {
            const double unit = curve[b] / length;
            curve[b] = (places[b] - centre) * unit - length * lower[b], lower[b] = unit;
        }
    }
}

Bump best_bump(const Pair* slopes, const double* weights, const std::int8_t* signs, const double* cost, Index count,
               double least_weight) {
    const Running sums(slopes, count);
    const double total = sums.mass[count], drift = sums.slope[count] / total;
    double reached[257] = {};
    for (Index b = 0; b < count; ++b) reached[b + 1] = reached[b] + weights[b];
    Bump best{0, 0, 0};
    for (Index width = 1; width < count - 1; width += 1 + width / 3)  // sliding either cut finds the widths between
        for (Index start = 1, end = 1 + width; end < count; ++start, ++end) {
            const double mass = sums.mass[end] - sums.mass[start];
            const double slope = sums.slope[end] - sums.slope[start] - drift * mass;
            const double resistance = 2 * mass * (1 - mass / total) + kTie * total,
                         price = cost[start - 1] + cost[end - 1];
            if (slope * slope <= (best.gain + price) * (1 + kTie) * resistance) continue;
            const std::int8_t up = slope < 0 ? 1 : -1, first = signs[start - 1], second = signs[end - 1];
            if ((first != kFree && first != up) || (second != kFree && second != -up)) continue;
            if (std::min({reached[start], reached[end] - reached[start], reached[count] - reached[end]}) < least_weight)
                continue;
            best = {start - 1, end - 1, slope * slope / resistance - price};
        }
    return best;
}

}  // namespace icpath
