// One pass over a text file's bytes, for what polars would let through without a word.
#include "kernels.hpp"

namespace icpath {
namespace {

// `text` has two more bytes after `count`.
ICPATH_WIDE void count_block(const Bin* text, int count, Bin separator, Bin quote, Index* out) {
    Bin separators = 0, quotes = 0, zeros = 0, codes = 0;
    for (int i = 0; i < count; ++i) {
        const bool opens_cell = (text[i] == separator) | (text[i] == '\n') | (text[i] == quote);
        separators += text[i] == separator, quotes += text[i] == quote, zeros += text[i] == 0;
        codes += opens_cell & (text[i + 1] == '0') & (static_cast<Bin>(text[i + 2] - '0') < 10);
    }
    out[0] += separators, out[1] += quotes, out[2] += zeros, out[3] += codes;
}

}  // namespace

void census(const Bin* text, Index length, Bin separator, Bin quote, Index* out) {
    constexpr Index kRun = 224;  // whole vectors, and few enough for a byte to count
    sum_chunks(Chunks(length, 1 << 20, 16), 4, out, [&](Index begin, Index end, Index* part) {
        for (Index at = begin; at < end; at += kRun) {
            const Index count = std::min(kRun, end - at);
            if (at + count + 2 <= length) {
                count_block(text + at, int(count), separator, quote, part);
            } else {
                Bin last[kRun + 2] = {};
                std::copy_n(text + at, std::min(count + 2, length - at), last);
                count_block(last, int(count), separator, quote, part);
            }
        }
    });
}

}  // namespace icpath
