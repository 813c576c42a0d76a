// Reading some rows of several columns at once, so that in C order each cache line is fetched only once.
#pragma once

#include "kernels.hpp"

#if defined(__SSE2__) || defined(_M_X64)
#include <emmintrin.h>
#define ICPATH_SSE
#endif

// Marks a function that may only be called if `has_avx512`. Each has a plain counterpart, for all other machines.
#if defined(__GNUC__) && !defined(__clang__) && defined(__x86_64__) && defined(__GLIBC__)
#include <immintrin.h>
#define ICPATH_AVX512 __attribute__((target("avx512f,avx512bw,avx512vbmi2,popcnt")))
#endif

namespace icpath {

inline bool has_avx512() {
#ifdef ICPATH_AVX512
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi2");
#else
    return false;
#endif
}

// Stretches of memory that are wanted next. A loop that computes asks for one at every 32 values, so that it never
// waits for them.
struct Ahead {
    const char* next = nullptr;
    Index bytes = 0, stride = 0, left = 0;
    void fetch() {
        if (left <= 0) return;
        prefetch(next, bytes), prefetch(next + bytes - 1, 1);
        if (--left) next += stride;
    }
};

#ifdef ICPATH_AVX512
// Sixteen adjacent values from each of sixteen rows. Four perfect shuffles transpose them.
ICPATH_AVX512 inline void transpose_square(const float* const* rows, float* out, Index pitch) {
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i halves[2] = {low, _mm512_add_epi32(low, _mm512_set1_epi32(8))};
    __m512 lines[5][16];
#pragma GCC unroll 16
    for (int k = 0; k < 16; ++k) lines[0][k] = _mm512_loadu_ps(rows[k]);
#pragma GCC unroll 4
    for (int turn = 0; turn < 4; ++turn)
#pragma GCC unroll 16
        for (int k = 0; k < 16; ++k)
            lines[turn + 1][k] = _mm512_permutex2var_ps(lines[turn][k / 2], halves[k % 2], lines[turn][k / 2 + 8]);
#pragma GCC unroll 16
    for (int k = 0; k < 16; ++k) _mm512_storeu_ps(out + k * pitch, lines[4][k]);
}
#endif

// How many columns, from the first on, lie side by side in each row.
template <class T>
Index side_by_side(const Values* columns, Index width) {
    Index count = 1;
    while (count < width && columns[count].stride == columns[0].stride &&
           columns[count].data == static_cast<const T*>(columns[0].data) + count)
        ++count;
    return count;
}

// out[c * pitch + i] becomes the value of column c in row(i).
template <class T, class Row>
void read_tile(const Values* columns, Index width, Row row, Index count, T* out, Index pitch) {
    constexpr Index kRun = 16;  // rows whose lines stay in the first-level cache for all the columns
    const auto at = [&](Index c, Index i) {
        return static_cast<const T*>(columns[c].data) + row(i) * columns[c].stride;
    };
    std::vector<Index> adjoining(width);
    for (Index c = 0; c < width; ++c)
        adjoining[c] = c && adjoining[c - 1] > 1 ? adjoining[c - 1] - 1 : side_by_side<T>(columns + c, width - c);
    [[maybe_unused]] const bool is_wide = has_avx512();
    for (Index first = 0; first < count; first += kRun) {
        const Index end = std::min(count, first + kRun);
        for (Index c = 0; c < width; c += adjoining[c])  // the processor does not foresee so long a stride
            for (Index i = first + 2 * kRun; i < std::min(count, end + 2 * kRun); ++i)
                Ahead{reinterpret_cast<const char*>(at(c, i)), adjoining[c] * Index(sizeof(T)), 0, 1}.fetch();
        for (Index c = 0; c < width;) {
            if constexpr (sizeof(T) == 4) {
#ifdef ICPATH_AVX512
                if (is_wide && end - first == kRun && adjoining[c] >= 16) {
                    const float* rows[kRun];
                    for (Index k = 0; k < kRun; ++k) rows[k] = at(c, first + k);
                    transpose_square(rows, out + c * pitch + first, pitch);
                    c += 16;
                    continue;
                }
#endif
#ifdef ICPATH_SSE
                if (end - first == kRun && adjoining[c] >= 4) {
                    for (Index i = first; i < end; i += 4) {
                        __m128 lines[4];
                        for (int k = 0; k < 4; ++k) lines[k] = _mm_loadu_ps(at(c, i + k));
                        _MM_TRANSPOSE4_PS(lines[0], lines[1], lines[2], lines[3]);
                        for (int k = 0; k < 4; ++k) _mm_storeu_ps(out + (c + k) * pitch + i, lines[k]);
                    }
                    c += 4;
                    continue;
                }
#endif
            }
            for (Index i = first; i < end; ++i) out[c * pitch + i] = *at(c, i);
            ++c;
        }
    }
}

}  // namespace icpath
