// Reading some rows of several columns at once, so that in C order each cache line is fetched only once.
#pragma once

#include "kernels.hpp"

#if defined(__SSE2__) || defined(_M_X64)
#include <emmintrin.h>
#define ICPATH_SSE
#endif

namespace icpath {

// out[c * pitch + i] becomes the value of column c in row(i).
template <class T, class Row>
void read_tile(const Values* columns, Index width, Row row, Index count, T* out, Index pitch) {
    constexpr Index kRun = 16;  // rows whose lines stay in the first-level cache for all the columns
    const auto at = [&](Index c, Index i) {
        return static_cast<const T*>(columns[c].data) + row(i) * columns[c].stride;
    };
    for (Index first = 0; first < count; first += kRun) {
        const Index end = std::min(count, first + kRun);
        for (Index c = 0; c < width;) {
#ifdef ICPATH_SSE
            if (c % (64 / sizeof(T)) == 0 || c + 4 >= width)  // the processor does not foresee so long a stride
                for (Index i = first + 2 * kRun; i < std::min(count, end + 2 * kRun); ++i)
                    _mm_prefetch(reinterpret_cast<const char*>(at(c + 4 >= width ? width - 1 : c, i)), _MM_HINT_T0);
            if constexpr (sizeof(T) == 4) {
                const auto adjoins = [&](Index k) {
                    return columns[c + k].stride == columns[c].stride && at(c + k, first) == at(c, first) + k;
                };
                if (end - first == kRun && c + 4 <= width && adjoins(1) && adjoins(2) && adjoins(3)) {
                    for (Index i = first; i < end; i += 4) {
                        __m128 lines[4];
                        for (int k = 0; k < 4; ++k) lines[k] = _mm_loadu_ps(at(c, i + k));
                        _MM_TRANSPOSE4_PS(lines[0], lines[1], lines[2], lines[3]);
                        for (int k = 0; k < 4; ++k) _mm_storeu_ps(out + (c + k) * pitch + i, lines[k]);
                    }
                    c += 4;
                    continue;
                }
            }
#endif
            for (Index i = first; i < end; ++i) out[c * pitch + i] = *at(c, i);
            ++c;
        }
    }
}

}  // namespace icpath
