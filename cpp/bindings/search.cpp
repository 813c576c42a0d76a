// The searches among histograms, and the choice of cuts.
#include "bindings.hpp"

namespace icpath::bindings {
namespace {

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

}  // namespace

void bind_search(nb::module_& m) {
    m.def(
        "scan",
        [](std::tuple<Indices, Histograms, Histograms, Histograms> histograms,
           std::tuple<In<std::uint64_t, kWords>, std::int8_t> condition_given,
           std::tuple<In<std::int64_t, -1, 4>, In<Bin, -1, -1>, In<std::int8_t, -1, -1>, In<double, -1, -1>> cuts,
           std::tuple<double, double> least, std::tuple<RuleArray, Vector> score,
           std::tuple<double, double, double, double> overall, std::tuple<Vector, Vector> shrinkage, Index limit,
           std::tuple<Out<std::uint64_t, -1, 2, kWords>, Out<std::int8_t, -1>, Out<double, -1, 3>, Out<double, -1>> out,
           std::optional<KnotArrays> knots) {
            const auto& [features, slopes, totals, margins] = histograms;
            const auto& [given, given_sign] = condition_given;
            const auto& [layout, order, steps, cost] = cuts;
            const auto& [least_support, least_excess] = least;
            const auto& [active, coef] = score;
            const auto& [slope, curvature, dispersion, long_step] = overall;
            const auto& [ridge, ridge_decay] = shrinkage;
            auto& [rules, signs, figures, gains] = out;
            const Index width = slopes.shape(1), known = layout.shape(0);
            require_length(features.size(), slopes, totals, margins, gains);
            require_length(known, order, steps, cost, ridge, ridge_decay);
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
                                     ridge.data(),
                                     ridge_decay.data(),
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
        [](Vector weights, Vector roundness, Index count, double reach, Out<bool, -1> out) {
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
        "curve_gains",
        [](Histograms bins, In<double, -1, -1> places, Out<double, -1, -1> out) {
            require_length(bins.shape(0), places, out);
            require(bins.shape(1) <= 256 && places.shape(1) == bins.shape(1), "bins do not fit");
            for (std::size_t f = 0; f < bins.shape(0); ++f)
                curve_gains(pairs(&bins(f, 0, 0)), &places(f, 0), bins.shape(1), out.shape(1), &out(f, 0));
        },
        "bins"_a, "places"_a, "out"_a.noconvert(), Released());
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

}  // namespace icpath::bindings
