// Each column's distinct values and their weights, thinned to quantiles.
#include <numeric>

#include "tiles.hpp"

namespace icpath {
namespace {

// Distinct values and their weights. One serves several columns, since fresh memory costs as much as the work.
struct Distinct {
    std::vector<double> values, weights;

    // Returns the total weight.
    template <class T>
    double read(const T* sorted, const double* weight, Index count) {
        count = std::partition_point(sorted, sorted + count, [](T x) { return x == x; }) - sorted;
        values.resize(count), weights.resize(count);
        Index size = 0;
        double reached = 0;
        for (Index i = 0; i < count; ++i) {
            values[size] = sorted[i] + T(0), weights[size] = reached = weight ? reached + weight[i] : i + 1.0;
            size += i + 1 == count || sorted[i + 1] != sorted[i];
        }
        values.resize(size), weights.resize(size);
        std::adjacent_difference(weights.begin(), weights.end(), weights.begin());
        return reached;
    }

    void remove(double value) {
        const auto at = std::lower_bound(values.begin(), values.end(), value);
        if (at == values.end() || *at != value) return;
        weights.erase(weights.begin() + (at - values.begin()));
        values.erase(at);
    }

    // Returns how many of the `points` are used.
    Index thin(Index points, double* out_values, double* out_weights) const {
        const Index size = values.size();
        std::vector<std::int64_t> ends(std::min(size, points));
        if (size > points)
            ends.resize(quantile_ends(weights.data(), size, points, ends.data()));
        else
            std::iota(ends.begin(), ends.end(), 0);
        for (Index k = 0, first = 0; k < Index(ends.size()); first = ends[k++] + 1)
            out_values[k] = values[ends[k]], out_weights[k] = sum(&weights[first], ends[k] + 1 - first);
        return ends.size();
    }
};

}  // namespace

void take_rows(const std::vector<Values>& columns, const std::int64_t* rows, Index count, void* out) {
    const auto row = [rows](Index i) { return rows[i]; };
    if (columns[0].is_float32)
        read_tile(columns.data(), columns.size(), row, count, static_cast<float*>(out), count);
    else
        read_tile(columns.data(), columns.size(), row, count, static_cast<double*>(out), count);
}

void profile_sorted(const Values& sorted, Index n_columns, Index count, const double* weights,
                    const std::vector<std::vector<double>>& special, Index points, double* out, Profile* profiles) {
    Distinct found;
    for (Index c = 0; c < n_columns; ++c) {
        const double* weight = weights ? weights + c * count : nullptr;
        const double drawn = sorted.is_float32
                                 ? found.read(static_cast<const float*>(sorted.data) + c * count, weight, count)
                                 : found.read(static_cast<const double*>(sorted.data) + c * count, weight, count);
        for (const double code : special[c]) found.remove(code);
        const auto& values = found.values;
        const auto is_whole = [](double value) { return value == std::floor(value); };
        const bool is_telling = 2 * values.size() > drawn && std::all_of(values.begin(), values.end(), is_whole);
        profiles[c] = {double(found.thin(points, out + 2 * c * points, out + (2 * c + 1) * points)),
                       is_telling ? values.size() / drawn : 0, values.empty() ? HUGE_VAL : values[0]};
    }
}

}  // namespace icpath
