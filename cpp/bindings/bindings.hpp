// The Python face of the kernels: checks shapes and indices, releases the GIL, never calls back.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cmath>
#include <cstring>
#include <stdexcept>

#include "../kernels.hpp"

namespace nb = nanobind;

namespace icpath::bindings {

using namespace nb::literals;

template <class T, nb::ssize_t... Shape>
using In = nb::ndarray<const T, nb::shape<Shape...>, nb::c_contig, nb::device::cpu>;
template <class T, nb::ssize_t... Shape>
using Out = nb::ndarray<T, nb::shape<Shape...>, nb::c_contig, nb::device::cpu>;
constexpr nb::ssize_t kWords = sizeof(Condition) / 8;
using Vector = In<double, -1>;
using Indices = In<std::int64_t, -1>;
using MaybeVector = std::optional<Vector>;
using BinArray = In<Bin, -1, -1>;
using RuleArray = In<std::uint64_t, -1, 2, kWords>;
using Histograms = In<double, -1, -1, 2>;
using Ranges = In<double, -1, 256, 2>;
using Fractions = std::optional<std::tuple<BinArray, Ranges>>;
using Strided = nb::ndarray<nb::ro, nb::ndim<1>, nb::device::cpu>;
using LossTuple = std::tuple<int, double, double, double>;
using Released = nb::call_guard<nb::gil_scoped_release>;

inline void require(bool holds, const char* message) {
    if (!holds) throw std::invalid_argument(message);
}

template <class... Arrays>
void require_length(Index length, const Arrays&... arrays) {
    require(((Index(arrays.shape(0)) == length) && ...), "arrays differ in length");
}

template <class T>
void require_below(const T* values, Index count, Index bound, Index stride = 1) {
    for (Index i = 0; i < count; ++i)
        require(std::uint64_t(values[i * stride]) < std::uint64_t(bound), "an index is out of range");
}

inline const double* data_or_null(const MaybeVector& vector, Index length) {
    if (vector) require_length(length, *vector);
    return vector ? vector->data() : nullptr;
}

inline const Pair* pairs(const double* data) { return reinterpret_cast<const Pair*>(data); }
inline Pair* pairs(double* data) { return reinterpret_cast<Pair*>(data); }

inline Bins bins_of(const BinArray& bins) { return {bins.data(), Index(bins.shape(0)), Index(bins.shape(1))}; }

inline const Rule* rules_of(const RuleArray& rules, Index n_features) {
    require_below(rules.data(), 2 * rules.shape(0), n_features, kWords);
    return reinterpret_cast<const Rule*>(rules.data());
}

// With what these rules need to read them.
inline Bins bins_of(const BinArray& bins, const Fractions& given, const std::optional<RuleArray>& rules) {
    Bins found = bins_of(bins);
    const Rule* own = rules ? rules_of(*rules, found.features) : nullptr;
    if (!rules || std::none_of(own, own + rules->shape(0), [](const Rule& rule) { return rule.has_ramp(); }))
        return found;
    require(given.has_value(), "ramps need the rows' fractions");
    const auto& [fractions, ranges] = *given;
    require_length(found.features, fractions, ranges);
    require(Index(fractions.shape(1)) == found.rows, "arrays differ in length");
    found.fractions = fractions.data(), found.ranges = pairs(ranges.data());
    return found;
}

inline Values values_of(const Strided& values, Index rows) {
    const bool is_float32 = values.dtype() == nb::dtype<float>();
    require(is_float32 || values.dtype() == nb::dtype<double>(), "values must be float32 or float64");
    require_length(rows, values);
    return {values.data(), Index(values.stride(0)), is_float32};
}

void bind_losses(nb::module_& m);
void bind_survival(nb::module_& m);
void bind_rows(nb::module_& m);
void bind_search(nb::module_& m);
void bind_cuts(nb::module_& m);
void bind_matrices(nb::module_& m);

}  // namespace icpath::bindings
