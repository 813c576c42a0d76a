// The losses, those of survival too.
#include "bindings.hpp"

namespace icpath::bindings {
namespace {

Loss loss_of(const LossTuple& loss) {
    const auto [kind, parameter, scale, width] = loss;
    require(kind >= 0 && kind <= int(LossKind::pinball), "unknown loss");
    return {LossKind(kind), parameter, scale, width};
}

Response response_of(const Vector& target, const MaybeVector& weight) {
    return {target.data(), data_or_null(weight, target.shape(0)), Index(target.shape(0))};
}

using Stays = In<std::int32_t, -1, 2>;

const Stay* stays_of(const Stays& stays, Index cells) {
    require(cells < 1 << 29, "a cell is out of range");
    const std::int32_t *own = stays.data(), last = std::int32_t(cells) - 1;
    std::uint32_t signs = 0;  // of the cells and of their distances from the last, so that the loop is vectorised
    for (std::size_t i = 0, size = stays.size(); i < size; i += 2) {
        const std::uint32_t exit = own[i], entry = own[i + 1];
        signs |= exit | entry | (last - (exit >> 2)) | (last - entry);
    }
    require(!(signs >> 31), "a cell is out of range");
    return reinterpret_cast<const Stay*>(stays.data());
}

// Their number, once the cells are checked.
Index strata_of(const Indices& starts, Index cells) {
    const std::int64_t *first = starts.data(), *end = first + starts.size();
    require(starts.size() && *first == 0 && std::adjacent_find(first, end, std::greater_equal<>()) == end,
            "the strata's first cells must rise from 0");
    require(end[-1] == cells, "arrays differ in length");
    return starts.size() - 1;
}

}  // namespace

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
        "rule_derivatives",
        [](LossTuple loss, Vector target, MaybeVector weight, BinArray bins, RuleArray rules, Vector coef,
           double intercept, MaybeVector offset, Fractions fractions, Out<double, -1, 2> out) {
            require_length(rules.shape(0), coef);
            require_length(bins.shape(1), target, out);
            const Bins own = bins_of(bins, fractions, rules);
            const BlockScores scores = block_scores(own, rules_of(rules, own.features), coef.data(), coef.size(),
                                                    intercept, data_or_null(offset, own.rows));
            const auto sums = derivatives(loss_of(loss), response_of(target, weight), scores, pairs(out.data()));
            return std::tuple(sums.loss, sums.slope, sums.curvature, sums.squared_slope);
        },
        "loss"_a, "target"_a, "weight"_a.none(), "bins"_a, "rules"_a, "coef"_a, "intercept"_a, "offset"_a.none(),
        "fractions"_a.none(), "out"_a.noconvert(), Released());

    m.def(
        "ordinal_derivatives",
        [](Vector places, MaybeVector weight, Vector scores, Vector thresholds, Out<double, 5, -1> by_class,
           std::optional<Out<double, -1, 2>> out) {
            const Index classes = by_class.shape(1);
            require_length(classes - 1, thresholds);
            require_length(places.shape(0), scores);
            if (out) require_length(places.shape(0), *out);
            const auto is_class = [&](double place) { return place >= 0 && place < classes; };
            require(std::all_of(places.data(), places.data() + places.size(), is_class), "a class is out of range");
            const auto sums = ordinal_derivatives(response_of(places, weight), scores.data(), thresholds.data(),
                                                  classes, by_class.data(), out ? pairs(out->data()) : nullptr);
            return std::tuple(sums.loss, sums.slope, sums.curvature, sums.squared_slope);
        },
        "places"_a, "weight"_a.none(), "scores"_a, "thresholds"_a, "by_class"_a.noconvert(), "out"_a.noconvert().none(),
        Released());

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

void bind_survival(nb::module_& m) {
    m.def(
        "risk_sums",
        [](Stays stays, MaybeVector weight, Vector scores, Out<double, -1, 4> out) {
            require_length(stays.shape(0), scores);
            risk_sums(stays_of(stays, out.shape(0)), data_or_null(weight, scores.size()), scores.data(), scores.size(),
                      reinterpret_cast<RiskSums*>(out.data()), out.shape(0));
        },
        "risk_intervals"_a, "weight"_a.none(), "scores"_a, "out"_a.noconvert(), Released());

    m.def(
        "competing_sums",
        [](Stays stays, MaybeVector weight, Vector scores, Out<double, -1, 3> out) {
            require_length(stays.shape(0), scores);
            competing_sums(stays_of(stays, out.shape(0)), data_or_null(weight, scores.size()), scores.data(),
                           scores.size(), reinterpret_cast<CompetingSums*>(out.data()), out.shape(0));
        },
        "risk_intervals"_a, "weight"_a.none(), "scores"_a, "out"_a.noconvert(), Released());

    m.def(
        "grouped_sums",
        [](Stays stays, MaybeVector weight, Vector scores, Vector grouped, Out<double, -1, 2> out) {
            require_length(stays.shape(0), scores);
            require_length(out.shape(0), grouped);
            grouped_sums(stays_of(stays, out.shape(0)), data_or_null(weight, scores.size()), scores.data(),
                         scores.size(), grouped.data(), pairs(out.data()), out.shape(0));
        },
        "risk_intervals"_a, "weight"_a.none(), "scores"_a, "grouped"_a, "out"_a.noconvert(), Released());

    m.def(
        "running_sums",
        [](In<double, -1, -1> values, Indices starts, bool backwards, Out<double, -1, -1> out) {
            require(values.shape(0) == out.shape(0) && values.shape(1) == out.shape(1), "arrays differ in shape");
            running_sums(values.data(), values.shape(1), starts.data(), strata_of(starts, values.shape(0)), backwards,
                         out.data());
        },
        "values"_a, "starts"_a, "backwards"_a, "out"_a.noconvert(), Released());

    m.def(
        "hazards",
        [](In<double, -1, 4> sums, Indices starts, bool weights_are_copies, Vector lingering, Out<double, -1, 3> out) {
            const Index cells = sums.shape(0);
            require_length(cells, out);
            if (lingering.size()) require_length(cells, lingering);
            hazards(reinterpret_cast<const RiskSums*>(sums.data()), lingering.size() ? lingering.data() : nullptr,
                    starts.data(), strata_of(starts, cells), weights_are_copies, reinterpret_cast<Hazard*>(out.data()));
        },
        "sums"_a, "starts"_a, "weights_are_copies"_a, "lingering"_a, "out"_a.noconvert(), Released());

    m.def(
        "cox_derivatives",
        [](Stays stays, MaybeVector weight, Vector scores, In<double, -1, 3> hazards, MaybeVector later,
           MaybeVector grouped, Out<double, -1, 2> out) {
            require_length(stays.shape(0), scores, out);
            const Index cells = hazards.shape(0);
            const auto sums =
                cox_derivatives(stays_of(stays, cells), data_or_null(weight, scores.size()), scores.data(),
                                scores.size(), reinterpret_cast<const Hazard*>(hazards.data()),
                                data_or_null(later, cells), data_or_null(grouped, cells), pairs(out.data()));
            return std::tuple(sums.loss, sums.slope, sums.curvature, sums.squared_slope);
        },
        "risk_intervals"_a, "weight"_a.none(), "scores"_a, "hazards"_a, "later"_a.none(), "grouped"_a.none(),
        "out"_a.noconvert(), Released());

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
        "risk_intervals"_a, "weight"_a, "event_weight"_a, "ranks"_a, "by_exit"_a, "by_entry"_a, Released());
}

}  // namespace icpath::bindings
