// One pass over a text file's bytes, for what polars would let through without a word.
#include "kernels.hpp"

namespace icpath {
namespace {

constexpr Index kRun = 224;  // whole vectors, and few enough for a byte to count

// A byte of ones, or of zeros. GCC vectorises long expressions of these, but not of bools.
inline Bin mask(bool holds) { return static_cast<Bin>(-holds); }

// `text` has one more byte before it, and one after `count`.
ICPATH_WIDE void count_block(const Bin* text, int count, Bin separator, Bin quote, Index* out) {
    const auto edge = [=](Bin c) -> Bin { return mask(c == separator) | mask(c == quote) | mask(c == '\n'); };
    // A space, a control character, or part of a character that is not ASCII and so may be a space.
    const auto space = [](Bin c) -> Bin { return mask(static_cast<std::int8_t>(c) <= ' ') & mask(c != '\n'); };
    // Each of MISSING_AMONG_TEXT, in tables/files/values.py, holds one of ?#\ or one of na, nu and n/ in either case.
    const auto missing = [](Bin c, Bin next) -> Bin {
        const Bin second = mask(Bin(next | 0x20) == 'a') | mask(Bin(next | 0x20) == 'u') | mask(next == '/');
        return mask(c == '?') | mask(c == '#') | mask(c == '\\') | (mask(Bin(c | 0x20) == 'n') & second);
    };
    Bin separators = 0, quotes = 0, zeros = 0, codes = 0, suspect = 0, untidy = 0;
    for (int i = 0; i < count; ++i) {  // subtracting a mask adds one
        separators -= mask(text[i] == separator), quotes -= mask(text[i] == quote), zeros -= mask(text[i] == 0);
        codes -= edge(text[i - 1]) & mask(text[i] == '0') & mask(static_cast<Bin>(text[i + 1] - '0') < 10);
    }
    for (int i = 0; i < count; ++i) suspect |= space(text[i]) | missing(text[i], text[i + 1]);
    const int doubtful = suspect || quotes ? count : 0;
    for (int i = 0; i < doubtful; ++i) {  // only at a cell's ends do those matter
        const Bin here = text[i], next = text[i + 1], opens = edge(text[i - 1]);
        const Bin pad = space(here) & ~edge(here) & ~(mask(here == '\r') & mask(next == '\n'));
        untidy |= (missing(here, next) & (opens | mask(text[i - 1] == '<'))) |
                  (pad & (opens | edge(next) | mask(next == '\r'))) | (mask(here == quote) & mask(next == quote));
    }
    out[0] += separators, out[1] += quotes, out[2] += zeros, out[3] += codes, out[4] += untidy != 0;
}

}  // namespace

void census(const Bin* text, Index length, Bin separator, Bin quote, Index* out) {
    sum_chunks(Chunks(length, 1 << 20, 16), 5, out, [&](Index begin, Index end, Index* part) {
        for (Index at = begin; at < end; at += kRun) {
            const Index count = std::min(kRun, end - at);
            if (at > 0 && at + count < length) {
                count_block(text + at, int(count), separator, quote, part);
            } else {  // the text starts and ends as if at a line break
                Bin framed[kRun + 2];
                for (Index i = -1; i <= count; ++i)
                    framed[i + 1] = at + i < 0 || at + i >= length ? '\n' : text[at + i];
                count_block(framed + 1, int(count), separator, quote, part);
            }
        }
    });
}

}  // namespace icpath
