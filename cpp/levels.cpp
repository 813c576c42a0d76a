// Passes over the codes of a column's levels.
#include <stdexcept>
#include <type_traits>

#include "kernels.hpp"

namespace icpath {
namespace {

// Calls use(row, place) for these rows, where a missing value's place is the last of `places`.
template <class Use>
void for_each_code(const Codes& codes, Index places, Index begin, Index end, Use use) {
    const auto read = [=](const auto* data) {
        const Index stride = codes.stride;
        for (Index row = begin; row < end; ++row) {
            const std::int64_t code = data[row * stride], place = code + (places & -std::int64_t{code < 0});
            if (std::uint64_t(place) >= std::uint64_t(places)) throw std::invalid_argument("a code is out of range");
            use(row, Index(place));
        }
    };
    const auto read_as = [&](auto type) {
        using T = decltype(type);
        if (codes.is_signed) return read(static_cast<const T*>(codes.data));
        read(static_cast<const std::make_unsigned_t<T>*>(codes.data));
    };
    if (codes.bytes == 1) read_as(std::int8_t{});
    if (codes.bytes == 2) read_as(std::int16_t{});
    if (codes.bytes == 4) read_as(std::int32_t{});
    if (codes.bytes == 8) read_as(std::int64_t{});
}

// Each chunk has sums of its own, so there are few chunks where the places are many.
Chunks chunks_for(const Codes& codes, Index places) { return {codes.rows, std::max<Index>(8 * places, 16384), 16}; }

}  // namespace

template <class T>
void recode(const Codes& codes, const T* values, Index places, T* out) {
    const Chunks chunks = chunks_for(codes, 1);
    parallel_for(chunks.count, [&](Index chunk) {
        for_each_code(codes, places, chunks.begin(chunk), chunks.end(chunk),
                      [=](Index row, Index place) { out[row] = values[place]; });
    });
}

template void recode(const Codes&, const std::uint8_t*, Index, std::uint8_t*);
template void recode(const Codes&, const std::int32_t*, Index, std::int32_t*);

void code_weights(const Codes& codes, const double* weight, Index places, double* out) {
    // Rows take turns among copies of the sums, or equal codes would wait for one another's stores.
    static constexpr Index kCopies = 4;
    std::vector<double> sums(kCopies * places);
    sum_chunks(chunks_for(codes, places), sums.size(), sums.data(), [&](Index begin, Index end, double* part) {
        for_each_code(codes, places, begin, end, [=](Index row, Index place) {
            part[kCopies * place + (row & (kCopies - 1))] += weight ? weight[row] : 1;
        });
    });
    for (Index place = 0; place < places; ++place) out[place] = sum(&sums[kCopies * place], kCopies);
}

void level_sums(const Codes& codes, const LevelRows& rows, Index places, LevelSums* out) {
    sum_chunks(chunks_for(codes, places), places, out, [&](Index begin, Index end, LevelSums* part) {
        for_each_code(codes, places, begin, end, [rows, part](Index row, Index place) {
            const auto [slope, curvature] = rows.derivatives[row];
            const double g = slope - curvature * rows.mean_slope, h = std::max(curvature - g * rows.leaning, 0.0);
            const double share = rows.copies ? 1 / rows.copies[row] : 1, square = g * g * share;
            part[place] += {{{rows.weight ? rows.weight[row] : 1, rows.totals[row] + rows.adds_slopes * slope},
                             {g, h},
                             {square, g * h * share},
                             {h * h * share, square * square * share}}};
        });
    });
}

}  // namespace icpath
