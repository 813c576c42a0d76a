// Each row's loss and its derivatives, and searches along a line.
#include <cmath>
#include <cstring>
#include <limits>

#include "kernels.hpp"

namespace icpath {
namespace {

constexpr double kLn2 = 0.6931471805599453;

inline double log1p_of(double x) {  // as exp_of, for x in [0, 1], by the series of artanh
    const bool halve = x > 0.41421356;
    const double z = (halve ? x - 1 : x) / (halve ? x + 3 : x + 2), s = z * z, q = s * s;
    const double even = 1 + q * (1. / 5 + q * (1. / 9 + q * (1. / 13 + q * (1. / 17))));
    const double odd = 1. / 3 + q * (1. / 7 + q * (1. / 11 + q * (1. / 15 + q * (1. / 19))));
    return 2 * z * (even + s * odd) + (halve ? kLn2 : 0);
}

// A loss that falls at rate `below` up to a score and rises at rate `above` from there.
struct Kink {
    double at, below, above;
};

inline Kink kink_of(const Loss& loss, double y) {
    const bool hinge = loss.kind == LossKind::hinge;
    const double share = hinge ? y : loss.parameter;
    return {hinge ? (2 * y - 1) * loss.parameter : y, share * loss.scale, (1 - share) * loss.scale};
}

struct alignas(64) Block {
    double loss[kBlock], slope[kBlock], curvature[kBlock];
};

inline double log_of(double x) {  // likewise, for any x that is not negative; it stops falling near 1e-308
    x = std::max(x, std::numeric_limits<double>::min());
    std::uint64_t bits;
    std::memcpy(&bits, &x, sizeof bits);
    const std::uint64_t high = bits >> 52 | 0x4330000000000000, low = bits << 12 >> 12 | 0x3ff0000000000000;
    double exponent, mantissa;  // the first is biased, and lies in the low bits of 2^52
    std::memcpy(&exponent, &high, sizeof high), std::memcpy(&mantissa, &low, sizeof low);
    return (exponent - (0x1p52 + 1023)) * kLn2 + log1p_of(mantissa - 1);
}

// The sum of log(1 + x) for x in [0, 1], as the logarithms of a few products. Each product is kept less 1, so that
// small terms are not lost.
ICPATH_WIDE double sum_of_log1p(const double* x, Index count) {
    static_assert(kBlock <= 1024, "two products must hold it");
    constexpr int kLanes = 64;
    const auto times = [](double a, double b) { return (a + b) + a * b; };
    double lanes[kLanes] = {};
    Index i = 0;
    for (; i + kLanes <= count; i += kLanes)
        for (int k = 0; k < kLanes; ++k) lanes[k] = times(lanes[k], x[i + k]);
    for (int k = 0; i + k < count; ++k) lanes[k] = times(lanes[k], x[i + k]);
    for (int half = kLanes / 2; half > 1; half /= 2)
        for (int k = 0; k < half; ++k) lanes[k] = times(lanes[k], lanes[k + half]);
    return std::log1p(lanes[0]) + std::log1p(lanes[1]);
}

// Half the deviance, which is zero for a perfect prediction.
ICPATH_WIDE void tweedie(double power, const double* y, const double* score, Index count, Block& __restrict out) {
    alignas(64) double s[kBlock];
    // Until the last loop, `loss` holds the logarithms of the targets and the other two the sides of the slope.
    double *const log_y = out.loss, *const rising = out.slope, *const falling = out.curvature;
    for (Index i = 0; i < count; ++i) s[i] = std::min(std::max(score[i], -300.0), 300.0);
    for (Index i = 0; i < count; ++i) log_y[i] = log_of(y[i]);
    std::fill_n(rising, count, 1.0), std::copy_n(y, count, falling);
    if (power != 2)
        for (Index i = 0; i < count; ++i) rising[i] = exp_of((2 - power) * s[i]);
    if (power != 1)
        for (Index i = 0; i < count; ++i) falling[i] *= exp_of((1 - power) * s[i]);
    if (power == 1)
        for (Index i = 0; i < count; ++i) out.loss[i] = rising[i] - y[i] + y[i] * (log_y[i] - s[i]);
    else if (power == 2)
        for (Index i = 0; i < count; ++i) out.loss[i] = falling[i] - 1 + s[i] - log_y[i];
    else
        for (Index i = 0; i < count; ++i) {
            const double raised = exp_of((2 - power) * log_y[i]), saturated = y[i] > 0 ? raised : 0;
            out.loss[i] = (rising[i] + ((2 - power) * falling[i] - saturated) / (power - 1)) / (2 - power);
        }
    for (Index i = 0; i < count; ++i) {
        const double up = rising[i], down = falling[i];
        out.slope[i] = up - down, out.curvature[i] = (2 - power) * up + (power - 1) * down;
    }
}

// If the loss `is_pooled`, only its sum is wanted, and one row may get a part of the others'.
ICPATH_WIDE void evaluate(const Loss loss, const double* y, const double* score, Index count, bool is_pooled,
                          Block& __restrict out) {
    switch (loss.kind) {
        case LossKind::log:
            // In three short loops, since the processor overlaps too few turns of a long one.
            for (Index i = 0; i < count; ++i) out.curvature[i] = exp_of(-std::abs(score[i]));
            if (is_pooled)
                std::fill_n(out.loss, count, 0.0), out.loss[0] = sum_of_log1p(out.curvature, count);
            else
                for (Index i = 0; i < count; ++i) out.loss[i] = log1p_of(out.curvature[i]);
            for (Index i = 0; i < count; ++i) {
                const double s = score[i], e = out.curvature[i], likely = 1 / (1 + e), unlikely = e * likely;
                out.loss[i] += (s > 0 ? 1 - y[i] : -y[i]) * s;
                out.slope[i] = s > 0 ? (1 - y[i]) - unlikely : unlikely - y[i];
                out.curvature[i] = likely * unlikely;
            }
            break;
        case LossKind::squared:
            for (Index i = 0; i < count; ++i) {
                const double r = score[i] - y[i];
                out.loss[i] = r * r / 2, out.slope[i] = r, out.curvature[i] = 1;
            }
            break;
        case LossKind::huber:
            for (Index i = 0; i < count; ++i) {
                const double r = score[i] - y[i], clipped = std::min(std::max(r, -loss.parameter), loss.parameter);
                out.loss[i] = clipped * (r - clipped / 2), out.slope[i] = clipped;
                // A trace of curvature on the straight parts leaves a Newton direction to follow.
                out.curvature[i] = r == clipped ? 1 : 1e-4 * clipped / r;
            }
            break;
        case LossKind::tweedie:
            tweedie(loss.parameter, y, score, count, out);
            break;
        case LossKind::hinge:
        case LossKind::pinball:
            for (Index i = 0; i < count; ++i) {  // |r| becomes a hyperbola when the width is not zero
                const Kink kink = kink_of(loss, y[i]);
                const double r = score[i] - kink.at, square = loss.width * loss.width;
                const double size = std::sqrt(r * r + square), inverse = size > 0 ? 1 / size : 0;
                out.loss[i] = (kink.above * (size + r) + kink.below * (size - r)) / 2;
                out.slope[i] = (loss.scale * r * inverse + kink.above - kink.below) / 2;
                out.curvature[i] = loss.scale / 2 * (square * inverse * inverse) * inverse;
            }
    }
}

ICPATH_WIDE void multiply(double* __restrict values, const double* factors, Index count) {
    for (Index i = 0; i < count; ++i) values[i] *= factors[i];
}

ICPATH_WIDE void interleave(const double* first, const double* second, Index count, Pair* __restrict out) {
    for (Index i = 0; i < count; ++i) out[i].first = first[i], out[i].second = second[i];
}

// With `change`, derivatives are by the step; without, by each row's score, and go to `out`.
LossSums sum_losses(const Loss& loss, const Response& response, const BlockScores& scores, const double* change,
                    Pair* out) {
    double sums[4];
    sum_chunks(Chunks(response.rows, 1536, 32), 4, sums, [&](Index begin, Index end, double* part) {
        Block block;
        alignas(64) double scratch[kBlock];
        for (Index row = begin; row < end; row += kBlock) {
            const Index count = std::min(kBlock, end - row);
            evaluate(loss, response.target + row, scores(row, count, scratch), count, !response.weight, block);
            std::copy_n(block.slope, count, scratch);
            if (response.weight)
                for (double* values : {block.loss, block.slope, block.curvature})
                    multiply(values, response.weight + row, count);
            multiply(scratch, block.slope, count);
            if (change)
                for (double* values : {block.slope, block.curvature, block.curvature})
                    multiply(values, change + row, count);
            else
                interleave(block.slope, block.curvature, count, out + row);
            int k = 0;
            for (const double* values : {block.loss, block.slope, block.curvature, scratch})
                part[k++] += sum(values, count);
        }
    });
    return {sums[0], sums[1], sums[2], sums[3]};
}

}  // namespace

ICPATH_WIDE double sum(const double* values, Index count) {
    double lanes[16] = {}, total = 0;
    Index i = 0;
    for (; i + 16 <= count; i += 16)
        for (int k = 0; k < 16; ++k) lanes[k] += values[i + k];
    for (; i < count; ++i) total += values[i];
    for (double lane : lanes) total += lane;
    return total;
}

LossSums ordinal_derivatives(const Response& response, const double* scores, const double* thresholds, Index classes,
                             double* by_class, Pair* out) {
    std::vector<double> sums(4 + 5 * classes), ends(classes + 1);
    std::copy_n(thresholds, classes - 1, &ends[1]);
    sum_chunks(Chunks(response.rows, 1536, 32), sums.size(), sums.data(), [&](Index begin, Index end, double* part) {
        Block sides[2];
        double ones[kBlock], target[kBlock], distance[kBlock], counted[kBlock], squares[kBlock];
        std::fill_n(ones, kBlock, 1.0);
        for (Index row = begin; row < end; row += kBlock) {
            const Index count = std::min(kBlock, end - row);
            const double *places = response.target + row, *weight = response.weight ? response.weight + row : ones;
            for (int side = 0; side < 2; ++side) {
                const double open_class = side * (classes - 1);  // which has no threshold on this side
                for (Index i = 0; i < count; ++i) {
                    target[i] = 1 - side, distance[i] = scores[row + i] - ends[Index(places[i]) + side];
                    counted[i] = places[i] != open_class;
                }
                Block& own = sides[side];
                evaluate({LossKind::log, 0, 1, 0}, target, distance, count, false, own);
                multiply(own.slope, counted, count), multiply(counted, weight, count);
                multiply(own.loss, counted, count), multiply(own.curvature, counted, count);
                part[0] += sum(own.loss, count);
            }
            for (Index i = 0; i < count; ++i) {
                const Pair below{weight[i] * sides[0].slope[i], sides[0].curvature[i]};
                const Pair above{weight[i] * sides[1].slope[i], sides[1].curvature[i]};
                double* own = part + 4 + 5 * Index(places[i]);
                own[0] += weight[i], own[1] += below.first, own[2] += below.second;
                own[3] += above.first, own[4] += above.second;
                squares[i] = (below.first + above.first) * (sides[0].slope[i] + sides[1].slope[i]);
                if (out) out[row + i] = {below.first + above.first, below.second + above.second};
            }
            part[3] += sum(squares, count);
        }
    });
    for (Index place = 0; place < classes; ++place) {
        const double* own = &sums[4 + 5 * place];
        sums[1] += own[1] + own[3], sums[2] += own[2] + own[4];
        for (int line = 0; line < 5; ++line) by_class[line * classes + place] = own[line];
    }
    return {sums[0], sums[1], sums[2], sums[3]};
}

LossSums derivatives(const Loss& loss, const Response& response, const double* scores, Pair* out) {
    return sum_losses(loss, response, [=](Index row, Index, double*) { return scores + row; }, nullptr, out);
}

LossSums derivatives(const Loss& loss, const Response& response, const BlockScores& scores, Pair* out) {
    return sum_losses(loss, response, scores, nullptr, out);
}

LossSums along(const Loss& loss, const Response& response, const double* scores, const double* change, double step) {
    const auto moved = [=](Index row, Index count, double* room) {
        for (Index i = 0; i < count; ++i) room[i] = scores[row + i] + step * change[row + i];
        return room;
    };
    return sum_losses(loss, response, moved, change, nullptr);
}

double kink_search(const Loss& loss, const Response& response, const double* scores, const double* change, double limit,
                   double extra_slope, double extra_curvature) {
    // Each row's kink lies at some step, where the slope along the line jumps up.
    const Chunks chunks(response.rows, 4096, 32);
    std::vector<std::vector<Pair>> found(chunks.count);
    Pair start;  // the slope just after zero, and the size of its terms
    sum_chunks(chunks, 1, &start, [&](Index begin, Index end, Pair* part) {
        auto& kinks = found[begin / chunks.size];
        for (Index i = begin; i < end; ++i) {
            if (change[i] == 0) continue;
            const Kink kink = kink_of(loss, response.target[i]);
            const double step = (kink.at - scores[i]) / change[i];
            const double size = std::abs(change[i]) * (response.weight ? response.weight[i] : 1);
            const double after = size * (change[i] > 0 ? kink.above : kink.below), jump = size * loss.scale;
            *part += {step > 0 ? after - jump : after, jump};
            if (step > 0 && step < limit) kinks.push_back({step, jump});
        }
    });
    std::vector<Pair> kinks;
    for (const auto& part : found) kinks.insert(kinks.end(), part.begin(), part.end());

    // Halve the kinks about their median until none is left between `low` and `high`.
    const double flat = 1e-12 * start.second;
    double slope = start.first + extra_slope, low = 0, high = limit;
    if (slope >= -flat) return 0;
    for (auto first = kinks.begin(), last = kinks.end(); first != last;) {
        const auto middle = first + (last - first) / 2;
        std::nth_element(first, middle, last, [](Pair a, Pair b) { return a.first < b.first; });
        double passed = slope;
        for (auto kink = first; kink <= middle; ++kink) passed += kink->second;
        if (passed + extra_curvature * middle->first >= -flat)
            high = middle->first, last = middle;
        else
            slope = passed, low = middle->first, first = middle + 1;
    }
    return extra_curvature > 0 ? std::clamp(-slope / extra_curvature, low, high) : high;
}

}  // namespace icpath
