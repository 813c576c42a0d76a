// Dense and sparse matrices.
#include "bindings.hpp"

namespace icpath::bindings {
namespace {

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

template <class T>
void bind_type(nb::module_& m, const char* narrow, const char* wide) {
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
    m.def(
        "column_moments",
        [](In<T, -1, -1> matrix, bool by_rows, Vector centres, Vector weight, Out<double, -1, 2> out) {
            const Index rows = matrix.shape(by_rows ? 0 : 1), columns = matrix.shape(by_rows ? 1 : 0);
            require_length(rows, weight);
            require_length(columns, centres, out);
            column_moments(matrix.data(), rows, columns, by_rows, centres.data(), weight.data(), pairs(out.data()));
        },
        "matrix"_a.noconvert(), "by_rows"_a, "centres"_a, "weight"_a, "out"_a.noconvert(), Released());
    bind_sparse<T, std::int32_t>(m, narrow);
    bind_sparse<T, std::int64_t>(m, wide);
}

}  // namespace

void bind_matrices(nb::module_& m) {
    m.def(
        "add_by_codes",
        [](BinArray codes, In<double, -1, 256> tables, Out<double, -1> out) {
            require_length(codes.shape(0), tables);
            require_length(codes.shape(1), out);
            add_by_codes(bins_of(codes), tables.data(), out.data());
        },
        "codes"_a.noconvert(), "tables"_a, "out"_a.noconvert(), Released());
    m.def(
        "sum_by_codes",
        [](BinArray codes, Vector vector, Out<double, -1, 256> out) {
            require_length(codes.shape(0), out);
            require_length(codes.shape(1), vector);
            sum_by_codes(bins_of(codes), vector.data(), out.data());
        },
        "codes"_a.noconvert(), "vector"_a, "out"_a.noconvert(), Released());
    m.def(
        "coded_gram",
        [](In<double, -1, -1> numbers, Vector centres, BinArray codes, Indices positions, Vector weight,
           Out<double, -1, -1> out) {
            const Index lines = numbers.shape(0), size = out.shape(0);
            require_length(lines, centres);
            require_length(lines + 256 * codes.shape(0), positions);
            require(numbers.shape(1) == weight.size() && codes.shape(1) == weight.size(), "arrays differ in length");
            require(Index(out.shape(1)) == size, "gram has the wrong shape");
            require(std::all_of(positions.data(), positions.data() + positions.size(),
                                [&](std::int64_t each) { return each < size; }),
                    "an index is out of range");
            coded_gram(numbers.data(), centres.data(), lines, bins_of(codes), positions.data(), weight.data(), size,
                       out.data());
        },
        "numbers"_a.noconvert(), "centres"_a, "codes"_a.noconvert(), "positions"_a, "weight"_a, "out"_a.noconvert(),
        Released());
    bind_type<double>(m, "_Float64Rows", "_Float64LongRows");
    bind_type<float>(m, "_Float32Rows", "_Float32LongRows");
    bind_type<std::int8_t>(m, "_Int8Rows", "_Int8LongRows");
    bind_type<std::uint8_t>(m, "_UInt8Rows", "_UInt8LongRows");
}

}  // namespace icpath::bindings
