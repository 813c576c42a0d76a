// The Python face of the kernels: checks shapes and indices, releases the GIL, never calls back.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cmath>
#include <cstring>
#include <stdexcept>

#include "kernels.hpp"

namespace nb = nanobind;
using namespace nb::literals;
using namespace icpath;

namespace {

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

void require(bool holds, const char* message) {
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

const double* data_or_null(const MaybeVector& vector, Index length) {
    if (vector) require_length(length, *vector);
    return vector ? vector->data() : nullptr;
}

const Pair* pairs(const double* data) { return reinterpret_cast<const Pair*>(data); }
Pair* pairs(double* data) { return reinterpret_cast<Pair*>(data); }

Bins bins_of(const BinArray& bins) { return {bins.data(), Index(bins.shape(0)), Index(bins.shape(1))}; }

const Rule* rules_of(const RuleArray& rules, Index n_features) {
    require_below(rules.data(), 2 * rules.shape(0), n_features, kWords);
    return reinterpret_cast<const Rule*>(rules.data());
}

// With what these rules need to read them.
Bins bins_of(const BinArray& bins, const Fractions& given, const std::optional<RuleArray>& rules) {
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

Values values_of(const Strided& values, Index rows) {
    const bool is_float32 = values.dtype() == nb::dtype<float>();
    require(is_float32 || values.dtype() == nb::dtype<double>(), "values must be float32 or float64");
    require_length(rows, values);
    return {values.data(), Index(values.stride(0)), is_float32};
}

Loss loss_of(const LossTuple& loss) {
    const auto [kind, parameter, scale, width] = loss;
    require(kind >= 0 && kind <= int(LossKind::pinball), "unknown loss");
    return {LossKind(kind), parameter, scale, width};
}

Response response_of(const Vector& target, const MaybeVector& weight) {
    return {target.data(), data_or_null(weight, target.shape(0)), Index(target.shape(0))};
}

void bind_losses(nb::module_& m) {
    m.def(
        "derivatives",
        [](LossTuple loss, Vector target, MaybeVector weight, Vector scores, Out<double, -1, 2> out) {
            require_length(target.shape(0), scores, out);
            const auto sums = derivatives(loss_of(loss), response_of(target, weight), scores.data(), pairs(out.data()));
            return std::tuple(sums.loss, sums.slope, sums.curvature, sums.squared_slope);
        },
        "loss"_a, "target"_a, "weight"_a.none(), "scores"_a, "out"_a.noconvert(), Released());

    m.def(
        "along",
        [](LossTuple loss, Vector target, MaybeVector weight, Vector scores, Vector change, double step) {
            require_length(target.shape(0), scores, change);
            const auto sums = along(loss_of(loss), response_of(target, weight), scores.data(), change.data(), step);
            return std::tuple(sums.loss, sums.slope, sums.curvature);
        },
        "loss"_a, "target"_a, "weight"_a.none(), "scores"_a, "change"_a, "step"_a, Released());

    m.def(
        "kink_search",
        [](LossTuple loss, Vector target, MaybeVector weight, Vector scores, Vector change, double limit, double slope,
           double curvature) {
            require_length(target.shape(0), scores, change);
            return kink_search(loss_of(loss), response_of(target, weight), scores.data(), change.data(), limit, slope,
                               curvature);
        },
        "loss"_a, "target"_a, "weight"_a.none(), "scores"_a, "change"_a, "limit"_a, "slope"_a, "curvature"_a,
        Released());
}

using Stays = In<std::int32_t, -1, 2>;

const Stay* stays_of(const Stays& stays, Index cells) {
    std::uint32_t last = 0;
    for (const std::int32_t* own = stays.data(); own < stays.data() + stays.size(); own += 2)
        last = std::max({last, std::uint32_t(own[0]) >> 1, std::uint32_t(own[1])});
    require(cells < 1 << 30 && (Index(last) < cells || !stays.size()), "a cell is out of range");
    return reinterpret_cast<const Stay*>(stays.data());
}

void bind_survival(nb::module_& m) {
    m.def(
        "risk_sums",
        [](Stays stays, MaybeVector weight, Vector scores, Out<double, -1, 4> out) {
            require_length(stays.shape(0), scores);
            risk_sums(stays_of(stays, out.shape(0)), data_or_null(weight, scores.size()), scores.data(), scores.size(),
                      reinterpret_cast<RiskSums*>(out.data()), out.shape(0));
        },
        "stays"_a, "weight"_a.none(), "scores"_a, "out"_a.noconvert(), Released());

    m.def(
        "hazards",
        [](In<double, -1, 4> sums, Indices starts, bool weights_are_copies, Out<double, -1, 3> out) {
            const std::int64_t *first = starts.data(), *end = first + starts.size();
            require(starts.size() && *first == 0 && std::adjacent_find(first, end, std::greater_equal<>()) == end,
                    "the strata's first cells must rise from 0");
            require_length(end[-1], sums, out);
            hazards(reinterpret_cast<const RiskSums*>(sums.data()), first, starts.size() - 1, weights_are_copies,
                    reinterpret_cast<Hazard*>(out.data()));
        },
        "sums"_a, "starts"_a, "weights_are_copies"_a, "out"_a.noconvert(), Released());

    m.def(
        "cox_derivatives",
        [](Stays stays, MaybeVector weight, Vector scores, In<double, -1, 3> hazards, Out<double, -1, 2> out) {
            require_length(stays.shape(0), scores, out);
            const auto sums =
                cox_derivatives(stays_of(stays, hazards.shape(0)), data_or_null(weight, scores.size()), scores.data(),
                                scores.size(), reinterpret_cast<const Hazard*>(hazards.data()), pairs(out.data()));
            return std::tuple(sums.loss, sums.slope, sums.curvature, sums.squared_slope);
        },
        "stays"_a, "weight"_a.none(), "scores"_a, "hazards"_a, "out"_a.noconvert(), Released());

    m.def(
        "concordant_pairs",
        [](Stays stays, Vector weight, Vector event_weight, Indices ranks, Indices by_exit, Indices by_entry) {
            const Index rows = stays.shape(0);
            require_length(rows, weight, event_weight, ranks, by_exit, by_entry);
            for (const Indices* each : {&ranks, &by_exit, &by_entry}) require_below(each->data(), rows, rows);
            const Pair found =
                concordant_pairs(reinterpret_cast<const Stay*>(stays.data()), weight.data(), event_weight.data(),
                                 ranks.data(), by_exit.data(), by_entry.data(), rows);
            return std::tuple(found.first, found.second);
        },
        "stays"_a, "weight"_a, "event_weight"_a, "ranks"_a, "by_exit"_a, "by_entry"_a, Released());
}

void bind_rows(nb::module_& m) {
    m.def(
        "bin_columns",
        [](const std::vector<Strided>& values, const std::vector<Vector>& edges,
           const std::vector<std::vector<double>>& special, const std::vector<Index>& places, Out<Bin, -1, -1> out,
           Out<double, -1, -1, 2> ranges) {
            const std::size_t count = values.size();
            require(edges.size() == count && special.size() == count && places.size() == count,
                    "lists differ in length");
            require_below(places.data(), count, out.shape(0));
            require_length(count, ranges);
            require(ranges.shape(1) == 1 || ranges.shape(1) == 256, "there must be one range, or one for each bin");
            std::vector<Column> columns;
            for (std::size_t c = 0; c < count; ++c) {
                require(edges[c].size() + special[c].size() <= 254, "more than 256 bins");
                require(std::is_sorted(edges[c].data(), edges[c].data() + edges[c].size()), "edges must be sorted");
                columns.push_back({values_of(values[c], out.shape(1)),
                                   {edges[c].data(), edges[c].data() + edges[c].size()},
                                   special[c],
                                   out.data() + places[c] * out.shape(1)});
            }
            bin_columns(columns, out.shape(1), pairs(ranges.data()), ranges.shape(1));
        },
        "values"_a, "edges"_a, "special"_a, "places"_a, "out"_a.noconvert(), "ranges"_a.noconvert(), Released());

    m.def(
        "take_rows",
        [](const std::vector<Strided>& values, Indices rows,
           nb::ndarray<nb::ndim<2>, nb::c_contig, nb::device::cpu> out) {
            require(values.size() && out.shape(0) == values.size() && out.shape(1) == rows.size(), "shapes differ");
            require_below(rows.data(), rows.size(), values[0].shape(0));
            std::vector<Values> columns;
            for (const Strided& column : values) {
                require(column.dtype() == out.dtype(), "types differ");
                columns.push_back(values_of(column, values[0].shape(0)));
            }
            take_rows(columns, rows.data(), rows.size(), out.data());
        },
        "values"_a, "rows"_a, "out"_a.noconvert(), Released());

    m.def(
        "profile_sorted",
        [](Strided sorted, MaybeVector weights, const std::vector<std::vector<double>>& special,
           Out<double, -1, 2, -1> out, Out<double, -1, 3> profiles) {
            const Index size = sorted.shape(0), columns = special.size();
            require_length(columns, out, profiles);
            require(columns && size % columns == 0 && out.shape(2), "shapes differ");
            require(size < 2 || sorted.stride(0) == 1, "the values must be adjacent");
            profile_sorted(values_of(sorted, size), columns, size / columns, data_or_null(weights, size), special,
                           out.shape(2), out.data(), reinterpret_cast<Profile*>(profiles.data()));
        },
        "sorted"_a, "weights"_a.none(), "special"_a, "out"_a.noconvert(), "profiles"_a.noconvert(), Released());

    m.def(
        "find_fractions",
        [](const std::vector<Strided>& values, const std::vector<Index>& places, BinArray bins, Ranges ranges,
           Out<Bin, -1, -1> out) {
            const Index rows = bins.shape(1);
            require(places.size() == values.size() && Index(out.shape(1)) == rows, "arrays differ in length");
            require_length(bins.shape(0), ranges, out);
            require_below(places.data(), places.size(), bins.shape(0));
            std::vector<Column> columns;
            std::vector<const Pair*> own_ranges;
            std::vector<Bin*> outs;
            for (std::size_t c = 0; c < places.size(); ++c) {
                columns.push_back(
                    {values_of(values[c], rows), {}, {}, const_cast<Bin*>(bins.data()) + places[c] * rows});
                own_ranges.push_back(pairs(ranges.data()) + places[c] * 256),
                    outs.push_back(out.data() + places[c] * rows);
            }
            find_fractions(columns, rows, own_ranges, outs);
        },
        "values"_a, "places"_a, "bins"_a, "ranges"_a, "out"_a.noconvert(), Released());

    m.def(
        "rule_scores",
        [](BinArray bins, RuleArray rules, Vector coef, double intercept, MaybeVector offset, Out<double, -1> out,
           Fractions fractions) {
            require_length(rules.shape(0), coef);
            require_length(bins.shape(1), out);
            rule_scores(bins_of(bins, fractions, rules), rules_of(rules, bins.shape(0)), coef.data(), coef.size(),
                        intercept, data_or_null(offset, bins.shape(1)), out.data());
        },
        "bins"_a, "rules"_a, "coef"_a, "intercept"_a, "offset"_a.none(), "out"_a.noconvert(),
        "fractions"_a = nb::none(), Released());

    m.def(
        "top_costs",
        [](BinArray bins, const std::vector<Strided>& columns, RuleArray rules, Vector coef, Indices owner,
           std::optional<In<double, -1, -1>> added, Vector baseline, Out<std::uint32_t, -1, -1> places,
           Out<double, 2, -1, -1> out) {
            const Index top = places.shape(0), rows = bins.shape(1);
            require_length(rules.shape(0), coef, owner);
            require_length(columns.size(), bins, baseline);
            require(Index(places.shape(1)) == rows && Index(out.shape(1)) == top && Index(out.shape(2)) == rows,
                    "arrays differ in length");
            require(!added || (added->shape(0) == bins.shape(0) && added->shape(1) == bins.shape(1)),
                    "arrays differ in length");
            require_below(owner.data(), owner.size(), bins.shape(0));
            std::vector<Values> values;
            for (const Strided& column : columns) values.push_back(values_of(column, rows));
            top_costs(bins_of(bins, {}, rules), values, rules_of(rules, bins.shape(0)), coef.data(), owner.data(),
                      coef.size(), added ? added->data() : nullptr, baseline.data(), top, places.data(), out.data(),
                      out.data() + top * rows);
        },
        "bins"_a, "columns"_a, "rules"_a, "coef"_a, "owner"_a, "added"_a.none(), "baseline"_a, "places"_a.noconvert(),
        "out"_a.noconvert(), Released());

    m.def(
        "histograms",
        [](BinArray bins, Indices features, In<double, -1, 2> values, std::optional<RuleArray> given,
           Out<double, -1, -1, 2> out, Fractions fractions, bool are_derivatives) {
            require_length(bins.shape(1), values);
            require_length(features.size(), out);
            require_below(features.data(), features.size(), bins.shape(0));
            require(out.shape(1) <= 256, "more than 256 bins");
            if (given) require_length(1, *given);
            histograms(bins_of(bins, fractions, given), features.data(), features.size(), pairs(values.data()),
                       given ? rules_of(*given, bins.shape(0)) : nullptr, are_derivatives, out.shape(1),
                       pairs(out.data()));
        },
        "bins"_a, "features"_a, "values"_a, "given"_a.none(), "out"_a.noconvert(), "fractions"_a = nb::none(),
        "are_derivatives"_a = false, Released());

    m.def(
        "rule_moments",
        [](BinArray bins, RuleArray rules, In<double, -1, 2> values, Out<double, -1, 2> sums,
           std::optional<Out<double, -1, -1>> gram, Fractions fractions) {
            require_length(bins.shape(1), values);
            require_length(rules.shape(0), sums);
            require(!gram || (gram->shape(0) == rules.shape(0) && gram->shape(1) == rules.shape(0)),
                    "gram has the wrong shape");
            rule_moments(bins_of(bins, fractions, rules), rules_of(rules, bins.shape(0)), rules.shape(0),
                         pairs(values.data()), pairs(sums.data()), gram ? gram->data() : nullptr);
        },
        "bins"_a, "rules"_a, "values"_a, "sums"_a.noconvert(), "gram"_a.noconvert().none(), "fractions"_a = nb::none(),
        Released());
}

using KnotArrays = std::tuple<Indices, In<std::int64_t, -1, -1>, In<double, -1, -1>, In<double, -1, -1>,
                              In<std::int8_t, -1, -1>, In<std::int8_t, -1>, In<double, -1, -1>>;

Knots knots_of(const KnotArrays& arrays, const Indices& features, const Layout* layouts, Index known, Index width) {
    const auto& [counts, after, values, costs, signs, bends, centres] = arrays;
    const Index most = after.shape(1);
    require_length(known, counts, after, values, costs, signs, bends, centres);
    for (const Index other : {values.shape(1), costs.shape(1), signs.shape(1)})
        require(other == most, "arrays differ in width");
    require(Index(centres.shape(1)) == width, "arrays differ in width");
    for (std::size_t f = 0; f < features.size(); ++f) {
        require_below(&counts(features(f)), 1, most + 1);
        require_below(after.data() + features(f) * most, counts(features(f)), layouts[features(f)].ordered);
    }
    return {most, counts.data(), after.data(), values.data(), costs.data(), signs.data(), bends.data(), centres.data()};
}

void bind_search(nb::module_& m) {
    m.def(
        "scan",
        [](std::tuple<Indices, Histograms, Histograms, Histograms> histograms,
           std::tuple<In<std::uint64_t, kWords>, std::int8_t> condition_given,
           std::tuple<In<std::int64_t, -1, 4>, In<Bin, -1, -1>, In<std::int8_t, -1, -1>, In<double, -1, -1>> cuts,
           std::tuple<double, double> least, std::tuple<RuleArray, Vector> score,
           std::tuple<double, double, double, double> overall, std::tuple<double, Vector, double> shrinkage,
           Index limit,
           std::tuple<Out<std::uint64_t, -1, 2, kWords>, Out<std::int8_t, -1>, Out<double, -1, 3>, Out<double, -1>> out,
           std::optional<KnotArrays> knots) {
            const auto& [features, slopes, totals, margins] = histograms;
            const auto& [given, given_sign] = condition_given;
            const auto& [layout, order, steps, cost] = cuts;
            const auto& [least_support, least_excess] = least;
            const auto& [active, coef] = score;
            const auto& [slope, curvature, dispersion, long_step] = overall;
            const auto& [ridge, ridge_decay, level_prior] = shrinkage;
            auto& [rules, signs, figures, gains] = out;
            const Index width = slopes.shape(1), known = layout.shape(0);
            require_length(features.size(), slopes, totals, margins, gains);
            require_length(known, order, steps, cost, ridge_decay);
            require_length(active.shape(0), coef);
            require_length(rules.shape(0), signs, figures);
            require_below(features.data(), features.size(), known);
            for (const Index other : {totals.shape(1), margins.shape(1), order.shape(1), steps.shape(1), cost.shape(1)})
                require(other == width && width <= 256, "arrays differ in width");
            const auto* layouts = reinterpret_cast<const Layout*>(layout.data());
            for (std::size_t f = 0; f < features.size(); ++f) {
                const Layout& own = layouts[features(f)];
                require(own.ordered > 0 && own.special >= 0 && own.ordered + own.special < width, "bins do not fit");
                const Index bins = own.ordered + own.special + 1;
                require_below(&order(features(f), 0), bins, bins);
            }
            Condition condition;
            std::memcpy(&condition, given.data(), sizeof condition);
            const auto found = scan({Index(features.size()),
                                     width,
                                     features.data(),
                                     pairs(slopes.data()),
                                     pairs(totals.data()),
                                     pairs(margins.data()),
                                     layouts,
                                     order.data(),
                                     steps.data(),
                                     cost.data(),
                                     rules_of(active, known),
                                     coef.data(),
                                     Index(coef.size()),
                                     condition,
                                     given_sign,
                                     {slope, curvature},
                                     ridge,
                                     ridge_decay.data(),
                                     level_prior,
                                     least_support,
                                     least_excess,
                                     dispersion,
                                     long_step,
                                     limit,
                                     knots ? knots_of(*knots, features, layouts, known, width) : Knots{}},
                                    gains.data());
            const std::size_t count = std::min(found.size(), rules.shape(0));
            for (std::size_t c = 0; c < count; ++c) {
                std::memcpy(&rules(c, 0, 0), &found[c].rule, sizeof(Rule));
                signs(c) = found[c].sign, figures(c, 0) = found[c].cost, figures(c, 1) = found[c].ridge,
                figures(c, 2) = found[c].gain;
            }
            return count;
        },
        "histograms"_a, "given"_a, "cuts"_a, "least"_a, "active"_a, "overall"_a, "shrinkage"_a, "limit"_a,
        "out"_a.noconvert(), "knots"_a = nb::none(), Released());

    m.def(
        "best_subset",
        [](In<double, -1, -1> gram, Vector slope, Vector coef, In<std::int8_t, -1> sign, Vector cost,
           In<std::int64_t, -1, 2> groups, In<std::int8_t, -1> membership, Vector ridge, double least_gain,
           Index max_size, Index max_groups, Out<double, -1> out, std::optional<In<bool, -1, -1>> twins) {
            const Index columns = gram.shape(1);
            require(!twins || (Index(twins->shape(0)) == columns && Index(twins->shape(1)) == columns),
                    "twins has the wrong shape");
            require_length(columns, gram, slope, coef, sign, cost, groups, membership, ridge, out);
            std::vector<std::int64_t> names(groups.data(), groups.data() + 2 * columns), ranks = names;
            std::sort(names.begin(), names.end());
            for (auto& rank : ranks) rank = std::lower_bound(names.begin(), names.end(), rank) - names.begin();
            return best_subset(
                {columns, gram.data(), slope.data(), coef.data(), sign.data(), cost.data(), ranks.data(),
                 membership.data(), ridge.data(), twins ? twins->data() : nullptr, least_gain, max_size, max_groups},
                out.data());
        },
        "gram"_a, "slope"_a, "coef"_a, "sign"_a, "cost"_a, "groups"_a, "membership"_a, "ridge"_a, "least_gain"_a,
        "max_size"_a, "max_groups"_a, "out"_a.noconvert(), "twins"_a = nb::none(), Released());
}

template <class T, class I>
void bind_sparse(nb::module_& m, const char* name) {
    struct Held {  // checked once, and kept alive for as long as the kernels may read it
        In<T, -1> values;
        In<I, -1> indices, starts;
        Sparse<T, I> matrix;
    };
    nb::class_<Held>(m, name)
        .def(
            "times",
            [](const Held& held, Vector vector, Out<double, -1> out) {
                require_length(held.matrix.columns, vector);
                require_length(held.matrix.rows, out);
                held.matrix.times(vector.data(), out.data());
            },
            "vector"_a, "out"_a.noconvert(), Released())
        .def(
            "transpose_times",
            [](const Held& held, Vector vector, bool squared, Out<double, -1> out) {
                require_length(held.matrix.rows, vector);
                require_length(held.matrix.columns, out);
                held.matrix.transpose_times(vector.data(), squared, out.data());
            },
            "vector"_a, "squared"_a, "out"_a.noconvert(), Released())
        .def(
            "gram",
            [](const Held& held, Vector weight, Indices columns, Out<double, -1, -1> out) {
                require_length(held.matrix.rows, weight);
                require(out.shape(0) == columns.size() && out.shape(1) == columns.size(), "gram has the wrong shape");
                require_below(columns.data(), columns.size(), held.matrix.columns);
                std::vector<std::int64_t> position(held.matrix.columns, -1);
                for (std::size_t c = 0; c < columns.size(); ++c) position[columns(c)] = c;
                held.matrix.gram(weight.data(), position.data(), columns.size(), out.data());
            },
            "weight"_a, "columns"_a, "out"_a.noconvert(), Released());

    m.def(
        "sparse_rows",
        [](In<T, -1> values, In<I, -1> indices, In<I, -1> starts, Index columns) {
            require(starts.size() > 0 && std::is_sorted(starts.data(), starts.data() + starts.size()), "rows overlap");
            require_length(values.size(), indices);
            require_below(starts.data(), starts.size(), values.size() + 1);
            require_below(indices.data(), indices.size(), columns);
            return Held{values,
                        indices,
                        starts,
                        {values.data(), indices.data(), starts.data(), Index(starts.size()) - 1, columns}};
        },
        "values"_a.noconvert(), "indices"_a.noconvert(), "starts"_a.noconvert(), "columns"_a);
}

void bind_cuts(nb::module_& m) {
    m.def(
        "roundest",
        [](Vector below, Vector above, bool closed_left, Out<double, 2, -1> out) {
            require_length(out.shape(1), below, above);
            for (std::size_t i = 0; i < below.size(); ++i) {
                require(std::isfinite(below(i)) && std::isfinite(above(i)) && below(i) < above(i), "no gap to cut");
                const RoundCut found = roundest(below(i), above(i), closed_left);
                out(0, i) = found.cut, out(1, i) = found.roundness;
            }
        },
        "below"_a, "above"_a, "closed_left"_a, "out"_a.noconvert());
    m.def(
        "equal_weight_ends",
        [](Vector weights, Index count, Out<std::int64_t, -1> out, bool narrows) {
            require_length(weights.size(), out);
            require(count > 0, "there must be a bin");
            return (narrows ? quantile_ends : equal_weight_ends)(weights.data(), weights.size(), count, out.data());
        },
        "weights"_a, "count"_a, "out"_a.noconvert(), "narrows"_a = false, Released());
    m.def(
        "round_grid",
        [](Vector weights, Vector roundness, Index count, double reach, Out<double, -1> out) {
            require_length(weights.size() - 1, roundness, out);
            require(count > 0 && out.size() > 0 && reach >= 0, "there must be a cut");
            round_grid(weights.data(), roundness.data(), out.size(), count, reach, out.data());
        },
        "weights"_a, "roundness"_a, "count"_a, "reach"_a, "out"_a.noconvert());
    m.def(
        "box_step",
        [](Vector coef, Vector direction, Vector lower, Vector upper) {
            require_length(coef.size(), direction, lower, upper);
            double step = HUGE_VAL;
            for (std::size_t i = 0; i < coef.size(); ++i)
                if (direction(i) != 0)
                    step = std::min(step, ((direction(i) > 0 ? upper : lower)(i)-coef(i)) / direction(i));
            return std::max(step, 0.0);
        },
        "coef"_a, "direction"_a, "lower"_a, "upper"_a);
    m.def(
        "best_steps",
        [](Histograms bins, Vector costs, double least_mass, Out<double, -1, 2> out) {
            require_length(bins.shape(0), costs, out);
            require(bins.shape(1) <= 256 && least_mass >= 0, "bins do not fit");
            for (std::size_t f = 0; f < costs.size(); ++f) {
                const Steps found = best_steps(pairs(&bins(f, 0, 0)), bins.shape(1), costs(f), least_mass);
                out(f, 0) = found.gain, out(f, 1) = found.cuts;
            }
        },
        "bins"_a, "costs"_a, "least_mass"_a, "out"_a.noconvert(), Released());
    m.def(
        "best_bumps",
        [](Histograms slopes, In<double, -1, -1> weights, In<std::int8_t, -1, -1> signs, In<double, -1, -1> costs,
           Indices counts, double least_weight, Out<double, -1, 3> out) {
            require_length(slopes.shape(0), weights, signs, costs, counts, out);
            const std::size_t width = slopes.shape(1);
            require(width <= 256 && weights.shape(1) == width && signs.shape(1) == width && costs.shape(1) == width,
                    "arrays differ in width");
            require_below(counts.data(), counts.size(), width + 1);
            for (std::size_t f = 0; f < counts.size(); ++f) {
                const Bump found = best_bump(pairs(&slopes(f, 0, 0)), &weights(f, 0), &signs(f, 0), &costs(f, 0),
                                             counts(f), least_weight);
                out(f, 0) = found.first, out(f, 1) = found.second, out(f, 2) = found.gain;
            }
        },
        "slopes"_a, "weights"_a, "signs"_a, "costs"_a, "counts"_a, "least_weight"_a, "out"_a.noconvert(), Released());
    m.def(
        "find_twins",
        [](RuleArray rules, In<std::int64_t, -1, 4> layout, Histograms margins, In<double, -1, -1> gram,
           double least_weight, double least_curvature, Out<bool, -1, -1> out) {
            const Index count = rules.shape(0), width = margins.shape(1);
            require_length(layout.shape(0), margins);
            require_length(count, gram, out);
            require(Index(gram.shape(1)) == count && Index(out.shape(1)) == count && width <= 256,
                    "arrays differ in width");
            const Rule* own = rules_of(rules, layout.shape(0));
            const auto* layouts = reinterpret_cast<const Layout*>(layout.data());
            for (Index r = 0; r < count; ++r) {
                const Layout& each = layouts[own[r].first.feature];
                require(each.ordered > 0 && each.special >= 0 && each.ordered + each.special < width,
                        "bins do not fit");
            }
            find_twins(own, count, layouts, pairs(margins.data()), width, gram.data(), least_weight, least_curvature,
                       out.data());
        },
        "rules"_a, "layout"_a, "margins"_a, "gram"_a, "least_weight"_a, "least_curvature"_a, "out"_a.noconvert());
}

template <class T>
void bind_matrices(nb::module_& m, const char* narrow, const char* wide) {
    m.def(
        "dot_lines",
        [](In<T, -1, -1> matrix, Vector vector, Out<double, -1> out) {
            require_length(matrix.shape(1), vector);
            require_length(matrix.shape(0), out);
            dot_lines(matrix.data(), matrix.shape(0), matrix.shape(1), vector.data(), out.data());
        },
        "matrix"_a.noconvert(), "vector"_a, "out"_a.noconvert(), Released());
    m.def(
        "add_lines",
        [](In<T, -1, -1> matrix, Vector factors, Out<double, -1> out) {
            require_length(matrix.shape(0), factors);
            require_length(matrix.shape(1), out);
            add_lines(matrix.data(), matrix.shape(0), matrix.shape(1), factors.data(), out.data());
        },
        "matrix"_a.noconvert(), "factors"_a, "out"_a.noconvert(), Released());
    bind_sparse<T, std::int32_t>(m, narrow);
    bind_sparse<T, std::int64_t>(m, wide);
}

}  // namespace

NB_MODULE(_kernels, m) {
    m.def("thread_count", &thread_count);
    m.def("limit_threads", &limit_threads);
    m.def(
        "census",
        [](In<Bin, -1> text, Bin separator, Bin quote) {
            std::vector<Index> counts(5);
            census(text.data(), text.size(), separator, quote, counts.data());
            return counts;
        },
        "text"_a, "separator"_a, "quote"_a, Released());
    bind_cuts(m);
    bind_losses(m);
    bind_survival(m);
    bind_rows(m);
    bind_search(m);
    bind_matrices<double>(m, "_Float64Rows", "_Float64LongRows");
    bind_matrices<float>(m, "_Float32Rows", "_Float32LongRows");
    bind_matrices<std::int8_t>(m, "_Int8Rows", "_Int8LongRows");
    bind_matrices<std::uint8_t>(m, "_UInt8Rows", "_UInt8LongRows");
}
