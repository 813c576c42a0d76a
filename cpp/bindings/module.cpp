// The extension module.
#include "bindings.hpp"

using namespace icpath;
using namespace icpath::bindings;

NB_MODULE(_kernels, m) {
    m.def("thread_count", &thread_count);
    m.def("limit_threads", &limit_threads);
    m.def(
        "census",
        [](In<Bin, -1> text, Bin separator, Bin quote) {
            std::vector<Index> counts(5);
            census(text.data(), text.size(), separator, quote, counts.data());
            return counts;
        },
        "text"_a, "separator"_a, "quote"_a, Released());
    bind_cuts(m);
    bind_losses(m);
    bind_survival(m);
    bind_rows(m);
    bind_search(m);
    bind_matrices(m);
}
