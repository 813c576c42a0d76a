// Products with a matrix in its own type, so that no float64 copy of it is ever made.
#include "kernels.hpp"

namespace icpath {
namespace {

constexpr Index kTaskCells = 1 << 16;

template <class T>
ICPATH_WIDE double dot(const T* line, const double* vector, Index length) {
    constexpr int kLanes = 32;
    double lanes[kLanes] = {}, total = 0;
    Index i = 0;
    for (; i + kLanes <= length; i += kLanes)
        for (int k = 0; k < kLanes; ++k) lanes[k] += line[i + k] * vector[i + k];
    for (int k = 0; i + k < length; ++k) lanes[k] += line[i + k] * vector[i + k];
    for (int k = 0; k < 8; ++k) total += (lanes[k] + lanes[k + 8]) + (lanes[k + 16] + lanes[k + 24]);
    return total;
}

template <class T>
ICPATH_WIDE void add_multiples(const T* matrix, Index stride, Index first, Index last, const double* factors,
                               Index length, double* __restrict out) {
    for (Index line = first; line < last; ++line) {
        const double factor = factors[line];
        const T* values = matrix + line * stride;
        if (factor != 0)
            for (Index i = 0; i < length; ++i) out[i] += factor * values[i];
    }
}

template <class T>
ICPATH_WIDE Pair moments_of(const T* column, double centre, const double* weight, Index rows) {
    constexpr int kLanes = 16;
    double sums[kLanes] = {}, squares[kLanes] = {};
    const auto add = [&](Index i, int k) {
        const double value = column[i + k] - centre;
        sums[k] += weight[i + k] * value, squares[k] += weight[i + k] * value * value;
    };
    Index i = 0;
    for (; i + kLanes <= rows; i += kLanes)
#pragma GCC unroll 1
        for (int k = 0; k < kLanes; ++k) add(i, k);
    for (int k = 0; i + k < rows; ++k) add(i, k);
    return {sum(sums, kLanes), sum(squares, kLanes)};
}

template <class T>
ICPATH_WIDE void add_moments(const T* row, const double* centres, double weight, Index columns, Pair* __restrict out) {
    for (Index j = 0; j < columns; ++j) {
        const double value = row[j] - centres[j];
        out[j].first += weight * value, out[j].second += weight * value * value;
    }
}

// A tile holds a few rows side by side, each padded with zeros to a multiple of `kWidth` numbers.
constexpr Index kTileRows = 128, kWidth = 8;

ICPATH_WIDE void weigh_tile(const double* __restrict tile, const double* weights, Index count, Index width,
                            double* __restrict out) {
    for (Index i = 0; i < count; ++i)
        for (Index b = i * width; b < (i + 1) * width; b += kWidth)
#pragma GCC unroll 1
            for (int lane = 0; lane < kWidth; ++lane) out[b + lane] = tile[b + lane] * weights[i];
}

// Adds the products of two tiles' columns to the lower triangle of `out`, and to some places above it.
ICPATH_WIDE void add_tile_products(const double* __restrict plain, const double* __restrict weighted, Index count,
                                   Index width, Index pitch, double* __restrict out) {
    for (Index a = 0; a < width; a += 4)
        for (Index b = 0; b <= a; b += kWidth) {
            double sums[4][kWidth] = {};
            for (Index i = 0; i < count; ++i)
#pragma GCC unroll 4
                for (int k = 0; k < 4; ++k)
#pragma GCC unroll 1
                    for (int lane = 0; lane < kWidth; ++lane)
                        sums[k][lane] += plain[i * width + a + k] * weighted[i * width + b + lane];
            for (int k = 0; k < 4; ++k)
                for (int lane = 0; lane < kWidth; ++lane) out[(a + k) * pitch + b + lane] += sums[k][lane];
        }
}

// Adds some rows of a tile, each to its own line.
ICPATH_WIDE void add_tile_rows(const double* __restrict tile, const int* rows, double* const* lines, Index count,
                               Index width) {
    for (Index k = 0; k < count; ++k)
        for (Index b = 0; b < width; b += kWidth) {
            double* __restrict to = lines[k] + b;
#pragma GCC unroll 1
            for (int lane = 0; lane < kWidth; ++lane) to[lane] += tile[rows[k] * width + b + lane];
        }
}

}  // namespace

void add_by_codes(const Bins& codes, const double* tables, double* out) {
    const Chunks chunks(codes.rows, 4096, 32);
    parallel_for(chunks.count, [&](Index chunk) {
        for (Index first = chunks.begin(chunk); first < chunks.end(chunk); first += kBlock)
            for (Index f = 0; f < codes.features; ++f) {
                const Bin* own = codes.column(f);
                const Index last = std::min(first + kBlock, chunks.end(chunk));
                for (Index row = first; row < last; ++row) out[row] += tables[f * 256 + own[row]];
            }
    });
}

void sum_by_codes(const Bins& codes, const double* vector, double* out) {
    constexpr Index kCopies = 8;  // among which rows take turns, or equal codes would wait for one another's stores
    const Chunks chunks(codes.rows, 16384, 32);
    sum_chunks(chunks, codes.features * 256, out, [&](Index begin, Index end, double* part) {
        for (Index f = 0; f < codes.features; ++f) {
            double sums[256][kCopies] = {};
            const Bin* own = codes.column(f);
            Index row = begin;
            for (; row + kCopies <= end; row += kCopies)
                for (Index k = 0; k < kCopies; ++k) sums[own[row + k]][k] += vector[row + k];
            for (; row < end; ++row) sums[own[row]][0] += vector[row];
            for (Index code = 0; code < 256; ++code)
                for (const double each : sums[code]) part[f * 256 + code] += each;
        }
    });
}

void coded_gram(const double* numbers, const double* centres, Index lines, const Bins& codes,
                const std::int64_t* position, const double* weight, Index size, double* out) {
    // Products are summed with the numbers first, padded, and then the codes. One more place takes unwanted codes.
    std::vector<Index> chosen, order;
    for (Index line = 0; line < lines; ++line)
        if (position[line] >= 0) chosen.push_back(line), order.push_back(position[line]);
    const Index width = (chosen.size() + kWidth - 1) / kWidth * kWidth;
    order.resize(width, -1);
    const Index unwanted = width + std::count_if(position + lines, position + lines + codes.features * 256,
                                                 [](std::int64_t each) { return each >= 0; });
    std::vector<int> places(codes.features * 256, int(unwanted));
    for (std::size_t at = 0; at < places.size(); ++at)
        if (position[lines + at] >= 0) places[at] = int(order.size()), order.push_back(position[lines + at]);
    const Index pitch = (unwanted + kWidth) / kWidth * kWidth;
    std::vector<double> total(unwanted * pitch);
    const Chunks chunks(codes.rows, 2048, size > 500 ? 2 : 8);
    sum_chunks(chunks, total.size(), total.data(), [&](Index begin, Index end, double* sums) {
        std::vector<double> store;
        double *plain = aligned_zeros(store, 2 * kTileRows * width + total.size()),
               *weighted = plain + kTileRows * width, *part = weighted + kTileRows * width;
        std::vector<int> found(codes.features * kTileRows);
        for (Index first = begin; first < end; first += kTileRows) {
            const Index count = std::min(kTileRows, end - first);
            const double* weights = weight + first;
            for (std::size_t a = 0; a < chosen.size(); ++a) {
                const double *values = numbers + chosen[a] * codes.rows + first, centre = centres[chosen[a]];
                for (Index i = 0; i < count; ++i) plain[i * width + a] = values[i] - centre;
            }
            weigh_tile(plain, weights, count, width, weighted);
            add_tile_products(plain, weighted, count, width, pitch, part);
            for (Index f = 0; f < codes.features; ++f) {
                const Bin* own = codes.column(f) + first;
                int rows[kTileRows], held = 0, *own_places = &found[f * kTileRows];
                double* to[kTileRows];
                for (int i = 0; i < count; ++i) {
                    const int place = own_places[i] = places[f * 256 + own[i]];
                    rows[held] = i, to[held] = part + place * pitch, held += place != unwanted;
                }
                add_tile_rows(weighted, rows, to, held, width);
                for (int k = 0; k < held; ++k) {
                    const double amount = weights[rows[k]];
                    for (Index g = 0; g <= f; ++g) to[k][found[g * kTileRows + rows[k]]] += amount;
                }
            }
        }
        std::copy_n(part, total.size(), sums);
    });
    std::fill_n(out, size * size, 0.0);
    for (Index a = 0; a < unwanted; ++a)
        for (Index b = 0; b <= a && order[a] >= 0; ++b)
            if (order[b] >= 0) out[order[a] * size + order[b]] = out[order[b] * size + order[a]] = total[a * pitch + b];
}

template <class T>
void dot_lines(const T* matrix, Index lines, Index length, const double* vector, double* out) {
    static constexpr Index kRun = 2048;  // of the vector, which then stays in cache for all of a task's lines
    const Index share = std::max<Index>(8, kTaskCells / std::max<Index>(1, length));
    parallel_for((lines + share - 1) / share, [&](Index task) {
        const Index first = task * share, last = std::min(lines, first + share);
        std::fill(out + first, out + last, 0.0);
        for (Index start = 0; start < length; start += kRun)
            for (Index line = first; line < last; ++line)
                out[line] += dot(matrix + line * length + start, vector + start, std::min(kRun, length - start));
    });
}

template <class T>
void add_lines(const T* matrix, Index lines, Index length, const double* factors, double* out) {
    static constexpr Index kRun = 2048;
    if (length <= 2 * kRun)
        return sum_chunks(Chunks(lines, kTaskCells / std::max<Index>(1, length), 32), length, out,
                          [&](Index first, Index last, double* part) {
                              add_multiples(matrix, length, first, last, factors, length, part);
                          });
    parallel_for((length + kRun - 1) / kRun, [&](Index task) {
        const Index start = task * kRun, count = std::min(kRun, length - start);
        std::fill_n(out + start, count, 0.0);
        add_multiples(matrix + start, length, 0, lines, factors, count, out + start);
    });
}

template <class T>
void column_moments(const T* matrix, Index rows, Index columns, bool by_rows, const double* centres,
                    const double* weight, Pair* out) {
    if (!by_rows)
        return parallel_for(columns,
                            [&](Index j) { out[j] = moments_of(matrix + j * rows, centres[j], weight, rows); });
    sum_chunks(Chunks(rows, kTaskCells / std::max<Index>(1, columns) + 1, 16), columns, out,
               [&](Index begin, Index end, Pair* part) {
                   for (Index i = begin; i < end; ++i)
                       add_moments(matrix + i * columns, centres, weight[i], columns, part);
               });
}

template <class T, class I>
void Sparse<T, I>::times(const double* vector, double* out) const {
    const Chunks chunks(rows, 2048, 32);
    parallel_for(chunks.count, [&](Index chunk) {
        for (Index row = chunks.begin(chunk); row < chunks.end(chunk); ++row) {
            double total = 0;
            for (I k = starts[row]; k < starts[row + 1]; ++k) total += values[k] * vector[indices[k]];
            out[row] = total;
        }
    });
}

template <class T, class I>
void Sparse<T, I>::transpose_times(const double* vector, bool squared, double* out) const {
    sum_chunks(Chunks(rows, 2048, 8), columns, out, [&](Index begin, Index end, double* part) {
        for (Index row = begin; row < end; ++row)
            for (I k = starts[row]; k < starts[row + 1]; ++k)
                part[indices[k]] += vector[row] * values[k] * (squared ? values[k] : 1.0);
    });
}

template <class T, class I>
void Sparse<T, I>::gram(const double* weight, const std::int64_t* position, Index size, double* out) const {
    sum_chunks(Chunks(rows, 2048, size > 500 ? 2 : 8), size * size, out, [&](Index begin, Index end, double* part) {
        std::vector<std::pair<Index, double>> entries;
        for (Index row = begin; row < end; ++row) {
            entries.clear();
            for (I k = starts[row]; k < starts[row + 1]; ++k)
                if (position[indices[k]] >= 0) entries.emplace_back(position[indices[k]], values[k]);
            for (std::size_t a = 0; a < entries.size(); ++a) {
                double* line = part + entries[a].first * size;
                const double factor = weight[row] * entries[a].second;
                for (std::size_t b = 0; b <= a; ++b) line[entries[b].first] += factor * entries[b].second;
            }
        }
    });
    for (Index a = 0; a < size; ++a)
        for (Index b = 0; b < a; ++b) out[b * size + a] = out[a * size + b] += out[b * size + a];
}

#define ICPATH_MATRIX(T)                                                                             \
    template void dot_lines(const T*, Index, Index, const double*, double*);                         \
    template void add_lines(const T*, Index, Index, const double*, double*);                         \
    template void column_moments(const T*, Index, Index, bool, const double*, const double*, Pair*); \
    template struct Sparse<T, std::int32_t>;                                                         \
    template struct Sparse<T, std::int64_t>;
ICPATH_MATRIX(double)
ICPATH_MATRIX(float)
ICPATH_MATRIX(std::int8_t)
ICPATH_MATRIX(std::uint8_t)

}  // namespace icpath
