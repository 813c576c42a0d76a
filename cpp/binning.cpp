// Values to one-byte bins.
#include <cmath>
#include <limits>
#include <memory>
#include <mutex>
#include <type_traits>

#include "settled.hpp"

namespace icpath {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Rows and columns of a tile, and the room for one of its columns, which keeps them in different cache sets.
constexpr Index kTileRows = 2048, kTileColumns = 32, kPitch = kTileRows + 16;
// Up to this many edges, counting those below a value with vectors beats a search.
constexpr Index kFewEdges = 12;

// Rounds to the nearest; NaN gives 0.
ICPATH_WIDE void to_bytes(const double* x, Index count, Bin* __restrict out) {
    for (Index i = 0; i < count; ++i) out[i] = static_cast<Bin>(int(std::min(255.0, std::max(0.0, x[i] + 0.5))));
}

template <class T>
ICPATH_WIDE void count_edges(const T* x, Index count, const T* edges, Index n_edges, Bin* __restrict out) {
    std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t> bins[kTileRows];
    std::fill_n(bins, count, 0);
    for (Index e = 0; e < n_edges; ++e)
        for (Index i = 0; i < count; ++i) bins[i] += edges[e] < x[i];
    for (Index i = 0; i < count; ++i) out[i] = static_cast<Bin>(bins[i]);
}

// Rises with a number that is not negative as its logarithm does.
inline float logarithmic(float x) {
    std::int32_t bits;
    std::memcpy(&bits, &x, sizeof bits);
    return static_cast<float>(bits);
}

// An even grid, or for a long tail one that is even in the logarithm of the distance from `low`.
struct Grid {
    double low = 0, scale = 0;
    float start = 0;  // of the logarithm, if it is that kind
    bool is_logarithmic = false;
};

// Never falls as x rises, which is all that the search needs of it. NaN goes to the first cell.
template <class T>
ICPATH_WIDE void find_cells(const T* x, Index count, const Grid grid, Cell* __restrict cells) {
    const T low = T(grid.low), scale = T(std::min(grid.scale, 1e38));
    const auto cell = [](T at) { return Cell(std::int32_t(std::min(T(kLastCell), std::max(T(0), at)))); };
    if (grid.is_logarithmic)
        for (Index i = 0; i < count; ++i)
            cells[i] = cell((logarithmic(float(std::min(T(1e38), std::max(T(0), x[i] - low)))) - grid.start) * scale);
    else
        for (Index i = 0; i < count; ++i) cells[i] = cell((x[i] - low) * scale);
}

template <class T>
ICPATH_WIDE void set_aside(const T* x, Index count, const T* special, int n_special, int first, Bin* __restrict out) {
    for (int s = 0; s < n_special; ++s)
        for (Index i = 0; i < count; ++i) out[i] = x[i] == special[s] ? Bin(first + s) : out[i];
    int any_missing = 0;
    for (Index i = 0; i < count; ++i) any_missing |= x[i] != x[i];
    if (any_missing)
        for (Index i = 0; i < count; ++i) out[i] = x[i] == x[i] ? out[i] : Bin(first + n_special);
}

template <class T>
struct Range {
    T least = std::numeric_limits<T>::infinity(), greatest = -std::numeric_limits<T>::infinity();
    void take(T x) { *this = {std::min(least, x), std::max(greatest, x)}; }  // NaN changes neither
};

template <class T>
ICPATH_WIDE void widen(const T* x, Index count, Range<T>& range) {
    constexpr int kLanes = 16;
    T least[kLanes], greatest[kLanes];
    std::fill_n(least, kLanes, range.least), std::fill_n(greatest, kLanes, range.greatest);
    Index i = 0;
    for (; i + kLanes <= count; i += kLanes)
        for (int k = 0; k < kLanes; ++k)
            least[k] = x[i + k] < least[k] ? x[i + k] : least[k],
            greatest[k] = x[i + k] > greatest[k] ? x[i + k] : greatest[k];
    range = {*std::min_element(least, least + kLanes), *std::max_element(greatest, greatest + kLanes)};
    for (; i < count; ++i) range.take(x[i]);
}

// The greatest T that is not above a number, and so is below just the same values.
template <class T>
T at_most(double edge) {
    constexpr T largest = std::numeric_limits<T>::max(), lowest = -std::numeric_limits<T>::infinity();
    if (std::isinf(edge)) return T(edge);
    const T near = T(std::clamp<double>(edge, -largest, largest));
    return near > edge ? std::nextafter(near, lowest) : near;
}

template <class T>
class Binner {
  public:
    explicit Binner(const Column& column, Index rows) : n_edges_(column.edges.size()) {
        for (const double edge : column.edges) edges_.push_back(at_most<T>(edge));
        for (const double code : column.special) special_.push_back(at_most<T>(code) == code ? T(code) : T(NAN));
        if (n_edges_ <= kFewEdges || rows < 16) return;
        const Grid even{edges_[0], kLastCell / (double(edges_[n_edges_ - 1]) - edges_[0])};
        const auto place = [&](Index e) { return logarithmic(float(std::min(T(1e38), edges_[e] - edges_[0]))); };
        const float start = place(1) - 0x1p23f;  // half way from the first edge to the second
        const Grid skewed{edges_[0], kLastCell / (place(n_edges_ - 1) - start + 1.0), start, true};
        use(2 * crowding(skewed) < crowding(even) ? skewed : even);
        edges_.resize(n_edges_ + 2 * half_, std::numeric_limits<T>::infinity());
    }

    // `ranges` are by bin, if `by_bin`, and otherwise one. They must be the same from call to call.
    void bin(const T* x, Index count, Bin* out, Range<T>* ranges, bool by_bin, Ahead ahead) {
        if (is_settled_)
            look_up(x, count, out, ranges, ahead);
        else
            search(x, count, out, ranges, by_bin);
        if (++tiles_ == next_review_ && by_bin && !first_edge_.empty()) review(ranges);
    }

  private:
    // Only the values whose cells are in doubt are searched for.
    void look_up(const T* __restrict x, Index count, Bin* __restrict out, Range<T>* ranges, Ahead ahead) {
        alignas(64) Cell cells[kTileRows];
        std::uint16_t places[kTileRows + 32];
        find_cells(x, count, grid_, cells);
        const Index n_doubtful = settled_.look_up(cells, count, out, places, ahead);
        T doubtful[kTileRows];
        Bin found[kTileRows];
        for (Index k = 0; k < n_doubtful; ++k) doubtful[k] = x[places[k]];
        if (n_doubtful > 0) search(doubtful, n_doubtful, found, ranges, true);
        for (Index k = 0; k < n_doubtful; ++k) out[places[k]] = found[k];
        is_settled_ = 2 * n_doubtful < count;  // not if the values repeat, so that most are extremes
    }

    void review(const Range<T>* ranges) {
        T ends[2 * 256];
        Cell cells[2 * 256];
        for (Index b = 0; b <= n_edges_; ++b) ends[2 * b] = ranges[b].least, ends[2 * b + 1] = ranges[b].greatest;
        find_cells(ends, 2 * (n_edges_ + 1), grid_, cells);
        std::vector<Cell> special(special_.size());
        find_cells(special_.data(), special.size(), grid_, special.data());
        settled_.assign(cells, n_edges_ + 1, special);
        is_settled_ = true, next_review_ += (next_review_ + 1) / 2;
    }

    void search(const T* __restrict x, Index count, Bin* __restrict out, Range<T>* __restrict ranges,
                bool by_bin) const {
        const T* edges = edges_.data();
        if (first_edge_.empty()) {
            count_edges(x, count, edges, n_edges_, out);
        } else {
            Cell cells[kTileRows];
            const auto first = [&, table = first_edge_.data()](Index i) { return table[cells[i] >> kCoarser]; };
            find_cells(x, count, grid_, cells);
            if (half_ == 1) {
                for (Index i = 0; i < count; ++i) out[i] = Bin(first(i) + (edges[first(i)] < x[i]));
            } else {
                for (Index i = 0; i < count; ++i) out[i] = first(i);
                for (int step = half_; step; step /= 2)
                    for (Index i = 0; i < count; ++i)
                        out[i] = Bin(out[i] + (step & -int{edges[out[i] + step - 1] < x[i]}));
            }
        }
        set_aside(x, count, special_.data(), int(special_.size()), int(n_edges_) + 1, out);
        if (!by_bin) return widen(x, count, *ranges);
        if (is_settled_ || (!tiles_ && !first_edge_.empty()))  // new extremes are too common to foresee
            for (Index i = 0; i < count; ++i) ranges[out[i]].take(x[i]);
        else  // a test beats a store
            for (Index i = 0; i < count; ++i)
                if (Range<T>& range = ranges[out[i]]; (x[i] < range.least) | (x[i] > range.greatest)) range.take(x[i]);
    }

    // About how many bins' worth of values would share a coarse cell with an edge.
    double crowding(Grid grid) const {
        Cell cells[256];
        find_cells(edges_.data(), n_edges_, grid, cells);
        double total = 0;
        for (Index e = 1; e < n_edges_; ++e) total += 1 / (((cells[e] - cells[e - 1]) >> kCoarser) + 0.5);
        return total;
    }

    // A search starts from the coarse cells, which as a rule leaves one comparison of eight.
    void use(Grid grid) {
        grid_ = grid;
        Cell cells[256];
        find_cells(edges_.data(), n_edges_, grid_, cells);
        first_edge_.assign(kCoarseCells, static_cast<Bin>(n_edges_));
        for (int edge = 0, filled = 0; edge < n_edges_; ++edge) {
            const int cell = cells[edge] >> kCoarser;
            std::fill(first_edge_.data() + filled, first_edge_.data() + cell + 1, static_cast<Bin>(edge));
            filled = cell + 1;
            while (2 * half_ <= edge + 1 - first_edge_[cell]) half_ *= 2;
        }
    }

    const Index n_edges_;
    std::vector<T> edges_, special_;
    std::vector<Bin> first_edge_;  // by coarse cell
    SettledCells settled_;
    bool is_settled_ = false;
    Index tiles_ = 0, next_review_ = 1;
    Grid grid_;
    int half_ = 1;  // 2 * half_ exceeds the edges in any one cell
};

// Consecutive columns of one type, up to `most`: where each group begins, and then the number of columns.
inline std::vector<Index> group_columns(const std::vector<Values>& columns, Index most) {
    std::vector<Index> starts;
    for (Index c = 0; c < Index(columns.size()); ++c)
        if (!c || c - starts.back() == most || columns[c].is_float32 != columns[c - 1].is_float32) starts.push_back(c);
    starts.push_back(columns.size());
    return starts;
}

// Calls use(c, row, count, values, ahead) for each column's part of each tile of these rows.
template <class T, class Use>
void for_each_tile(const Values* columns, Index width, Index begin, Index end, Use use) {
    const auto at = [&](Index c, Index row) {
        return static_cast<const T*>(columns[c].data) + row * columns[c].stride;
    };
    // So many stretches of `length` values, from this row of this column on.
    const auto ahead = [&](Index c, Index row, Index length, Index stride, Index count) {
        constexpr Index size = sizeof(T);
        return count > 0 ? Ahead{reinterpret_cast<const char*>(at(c, row)), length * size, stride * size, count}
                         : Ahead{};
    };
    if (std::all_of(columns, columns + width, [](const Values& each) { return each.stride == 1; })) {
        for (Index c = 0; c < width; ++c)
            for (Index row = begin, next; row < end; row = next) {
                next = std::min(row + kTileRows, end);
                use(c, row, next - row, at(c, row), ahead(c, next, 32, 32, (end - next) / 32));
            }
        return;
    }
    std::vector<T> room(width * kPitch + 64 / sizeof(T));
    T* const tile = room.data() + (0 - reinterpret_cast<std::uintptr_t>(room.data())) % 64 / sizeof(T);
    const Index adjoining = side_by_side<T>(columns, width), share = (kTileRows + width - 1) / width;
    for (Index row = begin, next; row < end; row = next) {
        next = std::min(row + kTileRows, end);
        read_tile(columns, width, [row](Index i) { return row + i; }, next - row, tile, kPitch);
        for (Index c = 0, first = next; c < width; ++c, first += share)  // each asks for its share of the next tile
            use(c, row, next - row, tile + c * kPitch,
                ahead(0, first, adjoining, columns[0].stride, std::min(share, end - first)));
    }
}

// Calls work(T{}, values, first column, width, first row, end row) for groups of columns of one type, in parallel.
template <class Work>
void for_each_group(const std::vector<Column>& columns, Index rows, Work work) {
    std::vector<Values> values;
    for (const Column& column : columns) values.push_back(column.values);
    const bool is_strided = std::any_of(values.begin(), values.end(), [](Values each) { return each.stride != 1; });
    const std::vector<Index> starts = group_columns(values, is_strided || rows < 512 ? kTileColumns : 1);
    const Index groups = starts.size() - 1;
    const Chunks chunks(rows, is_strided ? 8192 : 65536, 4 * thread_count() / std::max<Index>(groups, 1));
    parallel_for(groups * chunks.count, [&](Index task) {
        const Index first = starts[task / chunks.count], width = starts[task / chunks.count + 1] - first;
        const Index begin = chunks.begin(task % chunks.count), end = chunks.end(task % chunks.count);
        if (values[first].is_float32)
            work(float{}, &values[first], first, width, begin, end);
        else
            work(double{}, &values[first], first, width, begin, end);
    });
}

}  // namespace

void bin_columns(const std::vector<Column>& columns, Index rows, Pair* ranges, Index n_ranges) {
    std::fill_n(ranges, columns.size() * n_ranges, Pair{kInfinity, -kInfinity});
    std::mutex merging;
    for_each_group(
        columns, rows, [&](auto type, const Values* values, Index first, Index width, Index begin, Index end) {
            using T = decltype(type);
            std::vector<Binner<T>> binners;
            for (Index c = 0; c < width; ++c) binners.emplace_back(columns[first + c], rows);
            std::vector<Range<T>> seen(width * n_ranges);
            for_each_tile<T>(values, width, begin, end, [&](Index c, Index row, Index count, const T* x, Ahead ahead) {
                binners[c].bin(x, count, columns[first + c].bins + row, &seen[c * n_ranges], n_ranges > 1, ahead);
            });
            std::lock_guard<std::mutex> lock(merging);
            for (std::size_t b = 0; b < seen.size(); ++b) {
                Pair& range = ranges[first * n_ranges + b];
                range = {std::min<double>(range.first, seen[b].least + T(0)),
                         std::max<double>(range.second, seen[b].greatest + T(0))};
            }
        });
}

void find_fractions(const std::vector<Column>& columns, Index rows, const std::vector<const Pair*>& ranges,
                    const std::vector<Bin*>& out) {
    const Index n_columns = columns.size();
    std::vector<Pair> scales(n_columns * 256);  // each bin's least value, and the fractions to a unit
    for (Index c = 0; c < n_columns; ++c)
        for (Index b = 0; b < 256; ++b)
            if (const auto [least, greatest] = ranges[c][b]; least < greatest && std::isfinite(greatest - least))
                scales[c * 256 + b] = {least, 255 / (greatest - least)};
    for_each_group(columns, rows,
                   [&](auto type, const Values* values, Index first, Index width, Index begin, Index end) {
                       for_each_tile<decltype(type)>(
                           values, width, begin, end, [&](Index c, Index row, Index count, const auto* x, Ahead) {
                               const Bin* bins = columns[first + c].bins + row;
                               const Pair* scale = &scales[(first + c) * 256];
                               double through[kTileRows];
                               for (Index i = 0; i < count; ++i)
                                   through[i] = (x[i] - scale[bins[i]].first) * scale[bins[i]].second;
                               to_bytes(through, count, out[first + c] + row);
                           });
                   });
}

}  // namespace icpath
