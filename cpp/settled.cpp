// Looking up the bins of cells: in a table, or by a search within vector registers.
#include "settled.hpp"

#include <numeric>

namespace icpath {
namespace {

// Marks a cell whose values must be searched for. No ordinary bin has this number.
constexpr Bin kDoubtful = 255;

ICPATH_WIDE Index find_doubts(const Bin* bins, Index count, std::uint16_t* places) {
    Index found = 0, i = 0;
#if defined(ICPATH_SSE) && defined(__GNUC__)
    for (; i + 64 <= count; i += 64) {
        std::uint64_t hits = 0;
        for (int k = 0; k < 4; ++k) {
            const __m128i some = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bins + i) + k);
            hits |= std::uint64_t(_mm_movemask_epi8(_mm_cmpeq_epi8(some, _mm_set1_epi8(kDoubtful)))) << 16 * k;
        }
        // Four at a time whether they are there or not, since the end of a short loop cannot be foreseen.
        std::uint16_t* next = places + found;
        found += __builtin_popcountll(hits);
        do
            for (int k = 0; k < 4; ++k, hits &= hits - 1) *next++ = i + __builtin_ctzll(hits | 1ull << 63);
        while (hits);
    }
#endif
    for (; i < count; ++i) places[found] = std::uint16_t(i), found += bins[i] == kDoubtful;
    return found;
}

// A tree holds the bins' greatest cells as a binary search meets them, with level k from place 2^k on. Then come the
// bins' least cells.
constexpr Index kTree = 2 * 256;

#ifdef ICPATH_AVX512
// The entries at 32 places in a table of `Size`.
template <int Size>
ICPATH_AVX512 inline __m512i entries(const Cell* table, __m512i places) {
    if constexpr (Size <= 32) {
        return _mm512_permutexvar_epi16(places, _mm512_loadu_si512(table));
    } else if constexpr (Size == 64) {
        return _mm512_permutex2var_epi16(_mm512_loadu_si512(table), places, _mm512_loadu_si512(table + 32));
    } else {
        return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(places, _mm512_set1_epi16(Size / 2)),
                                       entries<Size / 2>(table, places), entries<Size / 2>(table + Size / 2, places));
    }
}

// From places in the level of `Size` to bins. Several vectors go together, since each step waits for the one before.
template <int Size, int Vectors>
[[gnu::always_inline]] ICPATH_AVX512 inline void descend(const Cell* tree, const __m512i (&cells)[Vectors],
                                                         __m512i (&places)[Vectors], Ahead& ahead) {
    ahead.fetch();
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) {
        const __mmask32 is_beyond = _mm512_cmpge_epu16_mask(cells[v], entries<Size>(tree + Size, places[v]));
        const __m512i twice = _mm512_add_epi16(places[v], places[v]);
        places[v] = _mm512_mask_add_epi16(twice, is_beyond, twice, _mm512_set1_epi16(1));
    }
    if constexpr (Size < 128) descend<2 * Size>(tree, cells, places, ahead);
}

ICPATH_AVX512 Index search_tree(const Cell* __restrict tree, const std::vector<Cell>& special,
                                const Cell* __restrict all, Index count, Bin* __restrict out,
                                std::uint16_t* __restrict places, Ahead ahead) {
    constexpr int kVectors = 8;
    Index found = 0, i = 0;
    std::iota(places, places + 32, 0);
    __m512i rows = _mm512_loadu_si512(places);
    for (; i + 32 * kVectors <= count; i += 32 * kVectors) {
        __m512i cells[kVectors], bins[kVectors];
#pragma GCC unroll 8
        for (int v = 0; v < kVectors; ++v)
            cells[v] = _mm512_loadu_si512(all + i + 32 * v), bins[v] = _mm512_setzero_si512();
        descend<1>(tree, cells, bins, ahead);
#pragma GCC unroll 8
        for (int v = 0; v < kVectors; ++v) {
            __mmask32 doubts = _mm512_cmple_epu16_mask(cells[v], entries<256>(tree + 256, bins[v]));
            for (const Cell code : special) doubts |= _mm512_cmpeq_epu16_mask(cells[v], _mm512_set1_epi16(code));
            _mm512_mask_cvtepi16_storeu_epi8(out + i + 32 * v, ~__mmask32{0}, bins[v]);
            _mm512_storeu_si512(places + found, _mm512_maskz_compress_epi16(doubts, rows));
            found += __builtin_popcount(doubts), rows = _mm512_add_epi16(rows, _mm512_set1_epi16(32));
        }
    }
    for (; i < count; ++i) places[found++] = i;
    return found;
}
#endif

}  // namespace

void SettledCells::assign(const Cell* ends, Index n_bins, const std::vector<Cell>& special) {
    if (has_avx512()) {
        special_ = special, tree_.assign(kTree, kLastCell);
        Cell greatest[256] = {};
        for (Index b = 0; b < 256; ++b) {
            const bool is_met = b < n_bins && ends[2 * b] < ends[2 * b + 1];
            greatest[b] = is_met ? ends[2 * b + 1] : b ? greatest[b - 1] : 0;
            if (is_met) tree_[256 + b] = ends[2 * b];
        }
        for (Index size = 1; size < 256; size *= 2)
            for (Index k = 0; k < size; ++k) tree_[size + k] = greatest[(2 * k + 1) * (128 / size) - 1];
        return;
    }
    by_cell_.assign(kCoarseCells, kDoubtful);
    for (Index b = 0; b < n_bins; ++b)
        if (const int least = ends[2 * b] >> kCoarser, greatest = ends[2 * b + 1] >> kCoarser; least < greatest)
            std::fill(&by_cell_[least + 1], &by_cell_[greatest], Bin(b));
    for (const Cell code : special) by_cell_[code >> kCoarser] = kDoubtful;
}

Index SettledCells::look_up(const Cell* __restrict cells, Index count, Bin* __restrict out, std::uint16_t* places,
                            Ahead ahead) const {
#ifdef ICPATH_AVX512
    if (!tree_.empty()) return search_tree(tree_.data(), special_, cells, count, out, places, ahead);
#endif
    const Bin* __restrict table = by_cell_.data();
    Index i = 0;
    for (; i + 8 <= count; i += 8) {  // one store for eight, since `out` is not in the cache
        if (i % 32 == 0) ahead.fetch();
        Bin eight[8];
        for (int k = 0; k < 8; ++k) eight[k] = table[cells[i + k] >> kCoarser];
        std::memcpy(out + i, eight, sizeof eight);
    }
    for (; i < count; ++i) out[i] = table[cells[i] >> kCoarser];
    return find_doubts(out, count, places);
}

}  // namespace icpath
