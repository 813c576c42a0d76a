// Passes over binned rows.
#include "bindings.hpp"

namespace icpath::bindings {
namespace {

Codes codes_of(const Strided& codes) {
    const bool is_signed = codes.dtype().code == nb::dtype<int>().code;
    require(is_signed || codes.dtype().code == nb::dtype<unsigned>().code, "codes must be whole numbers");
    return {codes.data(), Index(codes.shape(0)), Index(codes.stride(0)), Index(codes.itemsize()), is_signed};
}

template <class T>
void bind_recode(nb::module_& m) {
    m.def(
        "recode",
        [](Strided codes, In<T, -1> values, Out<T, -1> out) {
            require_length(codes.shape(0), out);
            recode(codes_of(codes), values.data(), values.size(), out.data());
        },
        "codes"_a, "values"_a.noconvert(), "out"_a.noconvert(), Released());
}

}  // namespace

void bind_rows(nb::module_& m) {
    bind_recode<std::uint8_t>(m);
    bind_recode<std::int32_t>(m);

    m.def(
        "code_weights",
        [](Strided codes, MaybeVector weight, Out<double, -1> out) {
            code_weights(codes_of(codes), data_or_null(weight, codes.shape(0)), out.size(), out.data());
        },
        "codes"_a, "weight"_a.none(), "out"_a.noconvert(), Released());

    m.def(
        "level_sums",
        [](Strided codes, MaybeVector weight, MaybeVector copies, Vector totals, In<double, -1, 2> derivatives,
           double mean_slope, double leaning, Out<double, -1, 8> out, bool adds_slopes) {
            const Index count = codes.shape(0);
            require_length(count, totals, derivatives);
            const LevelRows rows{data_or_null(weight, count),
                                 data_or_null(copies, count),
                                 totals.data(),
                                 pairs(derivatives.data()),
                                 mean_slope,
                                 leaning,
                                 adds_slopes};
            level_sums(codes_of(codes), rows, out.shape(0), reinterpret_cast<LevelSums*>(out.data()));
        },
        "codes"_a, "weight"_a.none(), "copies"_a.none(), "totals"_a, "derivatives"_a, "mean_slope"_a, "leaning"_a,
        "out"_a.noconvert(), "adds_slopes"_a = false, Released());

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
        [](BinArray bins, Indices features, In<double, -1, 2> values, Out<double, -1, -1, 2> out) {
            require_length(bins.shape(1), values);
            require_length(features.size(), out);
            require_below(features.data(), features.size(), bins.shape(0));
            require(out.shape(1) <= 256, "more than 256 bins");
            histograms(bins_of(bins), features.data(), features.size(), pairs(values.data()), out.shape(1),
                       pairs(out.data()));
        },
        "bins"_a, "features"_a, "values"_a, "out"_a.noconvert(), Released());

    m.def(
        "given_histograms",
        [](BinArray bins, Indices features, In<double, -1, 2> derivatives, In<double, -1, 2> totals, RuleArray given,
           Out<double, 3, -1, -1, 2> out, Fractions fractions) {
            require_length(bins.shape(1), derivatives, totals);
            require_length(out.shape(1), features);
            require_length(1, given);
            require_below(features.data(), features.size(), bins.shape(0));
            require(out.shape(2) <= 256, "more than 256 bins");
            given_histograms(bins_of(bins, fractions, given), features.data(), features.size(),
                             pairs(derivatives.data()), pairs(totals.data()), *rules_of(given, bins.shape(0)),
                             out.shape(2), pairs(out.data()));
        },
        "bins"_a, "features"_a, "derivatives"_a, "totals"_a, "given"_a, "out"_a.noconvert(), "fractions"_a.none(),
        Released());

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

}  // namespace icpath::bindings
