// The passes over rows, as functions over plain arrays. bindings/ checks every shape and index.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <vector>

#ifdef _M_X64
#include <xmmintrin.h>
#endif

// Compiles a function for three vector widths; the loader picks the widest that the processor has.
// ThreadSanitizer crashes in that choice.
#if defined(__GNUC__) && !defined(__clang__) && defined(__x86_64__) && defined(__GLIBC__) && \
    !defined(__SANITIZE_THREAD__)
#if __GNUC__ >= 12  // which can name the whole level, and so has the widest vectors for bytes too
#define ICPATH_WIDE __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define ICPATH_WIDE __attribute__((target_clones("avx512f", "avx2", "default")))
#endif
#else
#define ICPATH_WIDE
#endif

namespace icpath {

using Index = std::ptrdiff_t;
using Bin = std::uint8_t;

// Rows handled at a time: their bins, scores and derivatives stay in the first-level cache.
constexpr Index kBlock = 1024;

// Gains closer than this share are tied, and the earlier one wins whatever the rounding.
constexpr double kTie = 1e-9;

// Two sums that travel together, such as slope and curvature, so that one instruction adds both.
struct Pair {
    double first = 0, second = 0;
    Pair& operator+=(Pair other) {
        *this = {first + other.first, second + other.second};
        return *this;
    }
};

// Asks for memory that is soon wanted. The processor foresees neither many short streams nor one that pauses.
template <class T>
inline void prefetch([[maybe_unused]] const T* first, Index count) {
    for (Index byte = 0; byte < count * Index(sizeof(T)); byte += 64) {
#ifdef __GNUC__
        __builtin_prefetch(reinterpret_cast<const char*>(first) + byte, 0, 2);
        __asm__ __volatile__("");  // or GCC may drop the loop, as having no effect
#elif defined(_M_X64)
        _mm_prefetch(reinterpret_cast<const char*>(first) + byte, _MM_HINT_T1);
#endif
    }
}

// Zeros that begin a cache line, so that no vector of them straddles two.
inline double* aligned_zeros(std::vector<double>& store, Index count) {
    store.assign(count + 8, 0.0);
    return store.data() + (0 - reinterpret_cast<std::uintptr_t>(store.data()) / sizeof(double)) % 8;
}

// threads.cpp

int thread_count();
int limit_threads(int limit);  // For the calling thread; 0 lifts it. Returns the previous limit.
void parallel_for(Index tasks, const std::function<void(Index)>& task);

// Runs of whole blocks. Their number never depends on the thread count, and so neither do sums.
struct Chunks {
    Index rows, size, count;
    Chunks(Index n_rows, Index least_rows, Index most_chunks) : rows(n_rows) {
        Index wanted = 1;
        while (2 * wanted <= most_chunks && 2 * wanted * least_rows <= rows) wanted *= 2;
        size = (rows / (wanted * 64) + 1) * 64;
        count = std::max<Index>(1, (rows + size - 1) / size);
    }
    Index begin(Index chunk) const { return chunk * size; }
    Index end(Index chunk) const { return std::min(rows, (chunk + 1) * size); }
};

// binning.cpp

struct Values {
    const void* data;
    Index stride;
    bool is_float32;
    double operator[](Index row) const {
        return is_float32 ? static_cast<const float*>(data)[row * stride]
                          : static_cast<const double*>(data)[row * stride];
    }
};

struct Column {
    Values values;
    std::vector<double> edges, special;
    Bin* bins;
};

// Bin b holds edges[b-1] < x <= edges[b]; then come the special codes, then missing values.
// `ranges` gets the least and greatest value in each of a column's 256 bins, or if `n_ranges` is 1, in the column.
void bin_columns(const std::vector<Column>& columns, Index rows, Pair* ranges, Index n_ranges);
// How far each value lies from the least to the greatest of its bin, from 0 to 255. `ranges` and `out` are by column.
void find_fractions(const std::vector<Column>& columns, Index rows, const std::vector<const Pair*>& ranges,
                    const std::vector<Bin*>& out);

// levels.cpp

// Whole numbers of 1, 2, 4 or 8 bytes. Each is one of some `places`, where -1 stands for the last.
struct Codes {
    const void* data;
    Index rows, stride, bytes;
    bool is_signed;
};

template <class T>
void recode(const Codes&, const T* values, Index places, T* out);
// `weight` is null for ones.
void code_weights(const Codes&, const double* weight, Index places, double* out);

// A row's g is its slope less `mean_slope` times its curvature, and its h is its curvature less `leaning` times g.
struct LevelRows {
    const double *weight, *copies;  // null for ones
    const double* totals;
    const Pair* derivatives;
    double mean_slope, leaning;
    bool adds_slopes;  // to the totals, which under a canonical link turns targets into predictions
};

// Of the weights and totals; of g and h; and, counting each copy as an observation, of g^2 and gh, and of h^2 and g^4.
struct LevelSums {
    Pair pairs[4];
    void operator+=(const LevelSums& other) {
        for (int k = 0; k < 4; ++k) pairs[k] += other.pairs[k];
    }
};

void level_sums(const Codes&, const LevelRows&, Index places, LevelSums* out);

// profiles.cpp

struct Profile {
    double size;            // how many values stand for the column
    double distinct_share;  // distinct values for each unit of weight, if they are whole and that is over a half; or 0
    double least;
};

// `out` gets these rows of each column in turn. All the columns are of one type, which is also its own.
void take_rows(const std::vector<Values>& columns, const std::int64_t* rows, Index count, void* out);
// `sorted` holds `count` rising values of each column in turn, with the missing ones last, and `weights` is null or in
// the same order. For each column, `out` gets up to `points` values that are neither missing nor special, and after
// those places the weight from the one before up to each.
void profile_sorted(const Values& sorted, Index n_columns, Index count, const double* weights,
                    const std::vector<std::vector<double>>& special, Index points, double* out, Profile* profiles);

// cuts.cpp

constexpr double kRoundnessOfZero = 400;  // above any power of ten that a double can hold

struct RoundCut {
    double cut;
    double roundness;  // the power of ten of which it is a multiple, and a half more for a multiple of five
};

// The roundest number that divides two finite values, and of those the nearest to their middle. It may equal
// `below`, or with `closed_left` it may equal `above`.
RoundCut roundest(double below, double above, bool closed_left);
// The places of at most `count` sorted values that end bins of about equal weight. Returns how many there are.
Index equal_weight_ends(const double* weights, Index size, Index count, std::int64_t* out);
// The same, but among many values the bins narrow towards both ends, where a rare extreme may matter most.
Index quantile_ends(const double* weights, Index size, Index count, std::int64_t* out);
// Marks the roundest cut within `reach` of each of `count` quantiles, in steps between them, and of equally round ones
// the nearest. A cut beside a heavy value does not move.
void round_grid(const double* weights, const double* roundness, Index cuts, Index count, double reach, bool* out);

// losses.cpp

// exp to the last bit or two, without the library call that keeps a loop from vectorising.
inline double exp_of(double x) {
    constexpr double shift = 0x1.8p52;  // adding it rounds to an integer, left in the low bits
    x = std::min(std::max(x, -700.0), 700.0);
    double rounded = x * 1.4426950408889634 + shift;
    const double k = rounded - shift;
    const double r = (x - k * 0x1.62e42fee00000p-1) - k * 0x1.a39ef35793c76p-33, s = r * r;
    const double even =
        1. / 2 + s * (1. / 24 + s * (1. / 720 + s * (1. / 40320 + s * (1. / 3628800 + s * (1. / 479001600)))));
    const double odd = 1. / 6 + s * (1. / 120 + s * (1. / 5040 + s * (1. / 362880 + s * (1. / 39916800))));
    std::uint64_t bits;
    std::memcpy(&bits, &rounded, sizeof bits);
    bits = (bits + 1023) << 52;
    std::memcpy(&rounded, &bits, sizeof bits);
    return (1 + (r + s * (even + r * odd))) * rounded;
}

// In sixteen lanes, whatever the width of the vectors.
double sum(const double* values, Index count);

enum class LossKind { log, squared, huber, tweedie, hinge, pinball };

struct Loss {
    LossKind kind;
    double parameter;  // delta, power, margin or quantile
    double scale;      // multiplies a hinge or pinball loss
    double width;      // rounds off their kink
};

struct Response {
    const double* target;
    const double* weight;  // null for ones
    Index rows;
};

struct LossSums {
    double loss = 0, slope = 0, curvature = 0, squared_slope = 0;
};

// Weighted slope and curvature of each row's loss with respect to its score.
LossSums derivatives(const Loss&, const Response&, const double* scores, Pair* out);
// The same for scores that are never held all at once. It is given a first row, at most kBlock rows, and room for them.
using BlockScores = std::function<const double*(Index row, Index count, double* room)>;
LossSums derivatives(const Loss&, const Response&, const BlockScores&, Pair* out);
// The loss at scores + step * change, and its derivatives with respect to the step.
LossSums along(const Loss&, const Response&, const double* scores, const double* change, double step);
// Proportional odds, where the target is each row's place among the classes: the log losses of lying above the
// threshold below its class, and below that above. `by_class` gets five lines: the weights, and each side's slopes and
// curvatures. `out` may be null.
LossSums ordinal_derivatives(const Response&, const double* scores, const double* thresholds, Index classes,
                             double* by_class, Pair* out);
// The least step in [0, limit] that minimises a kinked loss plus a parabola.
double kink_search(const Loss&, const Response&, const double* scores, const double* change, double limit,
                   double extra_slope, double extra_curvature);

// survival.cpp

// Each stratum has a cell before its first time, and then one for each. A row is at risk in the cells after `entry` up
// to its exit.
struct Stay {
    std::int32_t exit_and_ending;  // four times the cell, and 1 more for an event or 2 for a competing one
    std::int32_t entry;

    std::int32_t exit() const { return exit_and_ending >> 2; }
    int is_event() const { return exit_and_ending & 1; }
    int is_competing() const { return exit_and_ending >> 1 & 1; }
};

// A row's risk is its weight times the exponential of its score.
struct RiskSums {
    double leaving = 0;  // the risk of those who leave here, less that of those who enter after it
    double event_risk = 0, event_weight = 0, event_rows = 0;
};

struct CompetingSums {
    double leaving_weight = 0;    // as RiskSums::leaving, but without the scores
    double weight = 0, risk = 0;  // of the competing events
};

struct Hazard {
    double cumulative;  // for a row of risk 1, under Efron's share of tied times
    double spared;      // the part of this cell's that its own events do not bear
    double log_risk;    // the mean logarithm of the risk set, over its tied events
};

void risk_sums(const Stay* stays, const double* weight, const double* scores, Index rows, RiskSums* out, Index cells);
void competing_sums(const Stay* stays, const double* weight, const double* scores, Index rows, CompetingSums* out,
                    Index cells);
// For each cell with a `grouped` hazard h above 0, its events' sum of x / (exp(x) - 1) at x = h exp(score), and how
// fast that falls with log(x).
void grouped_sums(const Stay* stays, const double* weight, const double* scores, Index rows, const double* grouped,
                  Pair* out, Index cells);
// For each cell and column, the sum over the earlier cells of its stratum, or `backwards` over the later ones. `starts`
// holds each stratum's first cell, and then the number of cells.
void running_sums(const double* values, Index columns, const std::int64_t* starts, Index strata, bool backwards,
                  double* out);
// `lingering`, or null, is further risk in each cell. With `weights_are_copies` a row of weight 2 is two tied events,
// and otherwise one.
void hazards(const RiskSums* sums, const double* lingering, const std::int64_t* starts, Index strata,
             bool weights_are_copies, Hazard* out);
// As `derivatives`, of Cox's partial likelihood. The curvature is that with the hazards held still. `later`, or null,
// is by cell the hazard that a row bears after a competing event there. `grouped`, or null, is as in `grouped_sums`.
LossSums cox_derivatives(const Stay* stays, const double* weight, const double* scores, Index rows,
                         const Hazard* hazards, const double* later, const double* grouped, Pair* out);
// The weight of the pairs in which a row has its event while another stays at risk, and of those in which the first
// has the higher rank, with ties counting half. A pair's weight is `event_weight` of the first times `weight` of the
// second. `by_exit` lists the rows by falling exit_and_ending ^ 1, and `by_entry` by falling entry.
Pair concordant_pairs(const Stay* stays, const double* weight, const double* event_weight, const std::int64_t* ranks,
                      const std::int64_t* by_exit, const std::int64_t* by_entry, Index rows);

// rules.cpp

struct Bins {
    const Bin* data;
    Index features, rows;
    const Bin* fractions = nullptr;  // as `data`, from find_fractions; only ramps need these and the ranges
    const Pair* ranges = nullptr;    // [feature][256]
    const Bin* column(Index feature) const { return data + feature * rows; }
};

struct Condition {
    std::uint64_t feature;
    std::uint64_t mask[4];  // the bins in which it holds
    double start, end;      // if these differ it is a ramp, and holds in part: not at all at `start`, in full at `end`
    bool is_ramp() const { return start != end; }
    double share(double value) const { return std::clamp((value - start) / (end - start), 0.0, 1.0); }
    bool operator==(const Condition& other) const {
        return always() ? other.always() : !std::memcmp(this, &other, sizeof other);
    }
    bool has(Index bin) const { return mask[bin >> 6] >> (bin & 63) & 1; }
    void add(Index bin) { mask[bin >> 6] |= std::uint64_t{1} << (bin & 63); }
    bool always() const { return !~(mask[0] & mask[1] & mask[2] & mask[3]); }
};

struct Rule {
    Condition first, second;  // a single rule's second condition always holds
    bool has_ramp() const { return first.is_ramp() || second.is_ramp(); }
    // The condition that it joins to the given one, or null if it is not of that form.
    const Condition* beside(const Condition& given) const {
        const Condition* own = second == given ? &first : first == given ? &second : nullptr;
        return own && !own->always() ? own : nullptr;
    }
    // Makes `given` its other condition. The earlier feature comes first.
    void join(const Condition& given) {
        second = given;
        if (given.always())
            second.feature = first.feature;
        else if (given.feature < first.feature)
            std::swap(first, second);
    }
};

// A rule as runs of neighbouring bins, which can be tested many rows at a time.
class Matcher {
  public:
    Matcher(const Bins&, const Rule&);
    // Adds `amount` to out[i] where the rule holds for row begin + i; count is at most kBlock.
    void mark(Index begin, Index count, Bin amount, Bin* out) const;

  private:
    struct Runs {
        const Bin* column = nullptr;
        Index rows = 0;
        std::vector<std::array<Bin, 2>> all;  // each run's lowest bin, and how many more it has
        void mark(Index begin, Index count, Bin amount, Bin* out) const;
    } first_, second_;
};

// It refers to the bins and the offset, which may be null.
BlockScores block_scores(const Bins&, const Rule*, const double* coef, Index n_rules, double intercept,
                         const double* offset);
void rule_scores(const Bins&, const Rule*, const double* coef, Index n_rules, double intercept, const double* offset,
                 double* out);
// For each row, the `top` features with the greatest positive cost, greatest first. A feature's cost
// is the sum of the coefficients of the rules that it owns, plus its row of `added` unless that is
// null, less its baseline. `places` gets 256 * feature + bin, and `values` the row's value; past the
// last, 256 * features and NaN.
void top_costs(const Bins&, const std::vector<Values>&, const Rule*, const double* coef, const std::int64_t* owner,
               Index n_rules, const double* added, const double* baseline, Index top, std::uint32_t* places,
               double* costs, double* values);

// ramps.cpp

// A function of one feature that is straight within each bin: a sum of conditions and ramps, each times a coefficient.
class Curve {
  public:
    Curve(const Bins&, Index feature);
    void add(const Condition&, double coef);
    enum Use { kSet, kAdd, kMultiply };
    template <Use>
    void apply(Index begin, Index count, double* out) const;
    const Index feature;

  private:
    const Bins& bins_;
    Pair table_[256];  // the value at each bin's least number, and the rise for each unit of its fraction
    bool is_flat_ = true;
};

// The values of a rule whose conditions may be ramps.
class Product {
  public:
    Product(const Bins&, const Rule&, double coef = 1);
    void fill(Index begin, Index count, double* out) const;

  private:
    std::vector<Curve> factors_;
};

// What the rules with a ramp add to the scores.
class RampSummer {
  public:
    void add(const Bins&, const Rule&, double coef);
    void add_to(Index begin, Index count, double* out) const;  // count is at most kBlock

  private:
    std::vector<Curve> singles_;
    std::vector<Product> pairs_;
};

// As rule_moments, for rules of which some have a ramp.
void ramp_moments(const Bins&, const Rule*, Index n_rules, const Pair* values, Pair* sums, double* gram);

// Histograms of the rows where a rule holds, each to the share s. `out` gets three of [features][width]: of s times the
// slope and s^2 times the curvature, of s times `totals`, and of 0 and s (1 - s) times the curvature.
void given_histograms(const Bins&, const std::int64_t* features, Index n_features, const Pair* derivatives,
                      const Pair* totals, const Rule& given, Index width, Pair* out);

// histograms.cpp

// out[f][b] is the sum of `values` over the rows in bin b of features[f].
void histograms(const Bins&, const std::int64_t* features, Index n_features, const Pair* values, Index width,
                Pair* out);
// Sums of `values` where each rule holds and, unless `gram` is null, of their second
// member where each two hold.
void rule_moments(const Bins&, const Rule*, Index n_rules, const Pair* values, Pair* sums, double* gram);

// scan.cpp

// What a coefficient may be: -1 and +1 are signs.
constexpr std::int8_t kFree = 0, kBaseRate = 2, kClosed = 3;

// Levels are cut in the order given, or in that of what the model still gets wrong about them.
constexpr std::int64_t kByRate = 1, kBySlope = 2;

struct Layout {
    std::int64_t ordered;  // bins that cuts divide
    std::int64_t special;  // bins after those; the missing values' bin comes last
    std::int64_t nominal;  // 0 if the bins have an order; kByRate or kBySlope if they are levels
    std::int64_t outside;  // what a rule on a special or missing bin may be
};

// Where ramps may start and end. The arrays are by feature, and then by knot or bin.
struct Knots {
    Index most = 0;              // knots a feature; 0 for a search without ramps
    const std::int64_t* counts;  // by feature
    const std::int64_t* after;   // the bin below each
    const double* values;
    const double* costs;       // a ramp must gain the sum of its two
    const std::int8_t* signs;  // what a rise from each knot to the next may be
    const std::int8_t* bends;  // by feature: +1 for a convex one, -1 for a concave one
    const double* centres;     // [feature][width] the middle of each bin's values
};

struct ScanInput {
    Index n_features, width;
    const std::int64_t* features;
    const Pair* slopes;        // [n_features][width] slope and curvature, among the given rows
    const Pair* totals;        // [n_features][width] weight and excess over the base rate, likewise
    const Pair* margins;       // the same as totals, among all rows
    const Layout* layout;      // by feature
    const Bin* order;          // [feature][width] the ordered bins, lowest first
    const std::int8_t* steps;  // [feature][width] what a step up after each position may be
    const double* cost;        // [feature][width] what a cut after each position must gain
    const Rule* active;
    const double* coef;
    Index n_active;
    Condition given;
    std::int8_t given_sign;
    Pair overall;  // slope and curvature over all rows
    // By feature. A rule's ridge is `ridge` / (1 + (`ridge_decay` * d)^2), where d is the difference in base rates.
    const double *ridge, *ridge_decay;
    double least_support, least_excess;
    double dispersion;  // turns costs into the loss's units
    double long_step;   // beyond a step of this size, the quadratic model is not believed in full
    Index limit;
    Knots knots;
};

struct Candidate {
    Rule rule;
    std::int8_t sign = kFree;
    double cost = 0, ridge = 0, gain = 0;  // the gain is net of the cost, and in its units
    bool found = false;
};

// Whether missing values or a level have too few rows to say which other values they should share a line with.
inline bool is_thin(const ScanInput& in, double weight) { return weight < in.least_support * (1 - kTie); }

// What a condition that is no ramp must gain, given its feature's costs.
double step_cost(const Condition&, const Layout&, const double* cost);

// The gain of a step along a term, in the units of the costs. The quadratic model overrates a long step, as on a few
// rare events. Beyond one, a new term's gain grows like a Poisson deviance, so that it does not hide a better one on
// its feature.
inline double estimated_gain(const ScanInput& in, double slope, double curvature, bool is_new) {
    const double resistance = 2 * in.dispersion * (curvature + kTie * in.overall.second),
                 quadratic = slope * slope / resistance;
    const double length = 2 * in.dispersion * std::abs(slope) / resistance / in.long_step;
    return !is_new || length <= 1 ? quadratic : quadratic * (1 + 2 * length * std::log(length)) / (length * length);
}

// The best new rule of the `limit` most promising features, then a better place for each active
// rule that has one. feature_gains gets each feature's best gain, which is all that a `limit` of 0 asks for.
std::vector<Candidate> scan(const ScanInput&, double* feature_gains);

// Marks the pairs of rules that differ on too few rows to be two lines. Two on one feature are compared by their
// bins' `margins`. Any others are compared by `gram`, their centred products under the loss's curvature.
void find_twins(const Rule*, Index n_rules, const Layout*, const Pair* margins, Index width, const double* gram,
                double least_weight, double least_curvature, bool* out);

// knots.cpp

// The best new ramp on the feature at this position, and then the best in the place of each active rule or ramp.
std::vector<Candidate> scan_ramps(const ScanInput&, Index position, bool given_is_active);

// steps.cpp

struct Steps {
    double gain;  // beyond the cost of the cuts
    Index cuts;
};

// The best step function over at most 256 bins, at `cost` for each cut. A bin holds a sum and its
// variance, and each step needs more than `least_mass` of that.
Steps best_steps(const Pair* bins, Index count, double cost, double least_mass);

// What each further degree of a polynomial in the `places` of such bins gains, from the first to the `degree`th.
void curve_gains(const Pair* bins, const double* places, Index count, Index degree, double* out);

struct Bump {
    Index first, second;  // cuts after these bins
    double gain;          // beyond both costs; 0 if no bump has any
};

// The best pair of cuts, one up and one down, that the `signs` of a step up after each bin allow.
Bump best_bump(const Pair* slopes, const double* weights, const std::int8_t* signs, const double* cost, Index count,
               double least_weight);

// subsets.cpp

enum Membership : std::int8_t { kBanned = -1, kOut = 0, kIn = 1, kKept = 2 };

struct SubsetInput {
    Index columns;
    const double* gram;
    const double* slope;
    const double* coef;
    const std::int8_t* sign;
    const double* cost;
    const std::int64_t* groups;  // [columns][2]
    const std::int8_t* membership;
    const double* ridge;
    const bool* twins;  // [columns][columns] those that may not be chosen together; or null
    double least_gain;
    Index max_size, max_groups;
};

// Local search for the columns that minimise a quadratic model plus their costs.
// Returns the gain that the model predicts over `coef`.
double best_subset(const SubsetInput&, double* out);

// text.cpp

// Counts separators, quotes, NUL bytes, cells that begin with a zero and another digit, and stretches
// in which a cell may be padded or may spell a missing value.
void census(const Bin* text, Index length, Bin separator, Bin quote, Index* out);

// matrices.cpp

// `lines` runs of `length` adjacent values: rows in C order, columns in Fortran order.
template <class T>
void dot_lines(const T* matrix, Index lines, Index length, const double* vector, double* out);
template <class T>
void add_lines(const T* matrix, Index lines, Index length, const double* factors, double* out);
// Each column's weighted sum, and sum of squares, about its centre. The lines are the rows or else the columns.
template <class T>
void column_moments(const T* matrix, Index rows, Index columns, bool by_rows, const double* centres,
                    const double* weight, Pair* out);

// Adds to each row, for each column of `codes`, the entry for its code in that column's table of 256.
void add_by_codes(const Bins& codes, const double* tables, double* out);
// For each column of `codes`, the 256 sums of a vector by code.
void sum_by_codes(const Bins& codes, const double* vector, double* out);
// Weighted products among lines of `numbers`, less their centres, and the indicators of codes. `position` holds the
// place in the result, or -1, of each line and then of the 256 codes of each column.
void coded_gram(const double* numbers, const double* centres, Index lines, const Bins& codes,
                const std::int64_t* position, const double* weight, Index size, double* out);

template <class T, class I>
struct Sparse {  // compressed rows
    const T* values;
    const I* indices;
    const I* starts;
    Index rows, columns;
    void times(const double* vector, double* out) const;
    void transpose_times(const double* vector, bool squared, double* out) const;
    // position[j] is column j's place in the result, or -1.
    void gram(const double* weight, const std::int64_t* position, Index size, double* out) const;
};

// Lets each chunk of rows add into `size` zeros of its own, and sums these in order into `out`.
template <class T, class Add>
void sum_chunks(const Chunks& chunks, Index size, T* out, Add add) {
    std::vector<std::vector<T>> parts(chunks.count - 1);
    parallel_for(chunks.count, [&](Index chunk) {
        if (chunk)
            parts[chunk - 1].resize(size);
        else
            std::fill_n(out, size, T{});
        add(chunks.begin(chunk), chunks.end(chunk), chunk ? parts[chunk - 1].data() : out);
    });
    for (const auto& part : parts)
        for (Index i = 0; i < size; ++i) out[i] += part[i];
}

}  // namespace icpath
