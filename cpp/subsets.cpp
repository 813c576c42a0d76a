// Adding, dropping and exchanging columns under a quadratic model of the loss. The sweep operator
// keeps every such move's exact gain one division away.
#include <cmath>

#include "kernels.hpp"

namespace icpath {
namespace {

struct Move {
    Index out = -1, in = -1;
    double gain = 0;
};

// Takes `scale` times the outer product of a line with itself from a square table.
ICPATH_WIDE void subtract_square(const double* line, Index size, double scale, double* __restrict table) {
    for (Index i = 0; i < size; ++i) {
        const double factor = line[i] * scale;
        for (Index j = 0; j < size; ++j) table[i * size + j] -= factor * line[j];
    }
}

class Subset {
  public:
    explicit Subset(const SubsetInput& input)
        : in_(&input), size_(input.columns), table_((size_ + 1) * (size_ + 1)), chosen_(size_) {
        for (Index i = 0; i < size_; ++i) {
            double pull = -input.slope[i];
            for (Index j = 0; j < size_; ++j) {
                at(i, j) = input.gram[i * size_ + j] + (i == j ? input.ridge[i] : 0);
                pull += input.gram[i * size_ + j] * input.coef[j];
            }
            at(i, size_) = at(size_, i) = pull;
        }
    }

    // The model's value at any coefficients; valid before the first sweep.
    double value_at(const double* coef) const {
        double value = 0;
        for (Index i = 0; i < size_; ++i) {
            if (coef[i] == 0) continue;
            value += in_->cost[i] - at(i, size_) * coef[i];
            for (Index j = 0; j < size_; ++j) value += coef[i] * at(i, j) * coef[j] / 2;
        }
        return value;
    }

    double value() const { return at(size_, size_) / 2 + cost_; }
    double coef(Index i) const { return chosen_[i] ? at(i, size_) : 0; }
    bool independent(Index j, double curvature) const {
        return curvature > 1e-10 * in_->gram[j * size_ + j] && curvature > 0;
    }

    void enter(Index j) {
        if (independent(j, at(j, j))) sweep(j);
    }

    // Drops the columns whose coefficients have the wrong sign, the worst first.
    void repair() {
        for (;;) {
            Move worst;
            for (Index i = 0; i < size_; ++i)
                if (coef(i) * in_->sign[i] < 0 && removal(i) > worst.gain * (1 + kTie)) worst = {i, -1, removal(i)};
            if (worst.out < 0) return;
            sweep(worst.out);
        }
    }

    // Drops the columns that are missed least, until no more are chosen than may be.
    void trim() {
        while (std::count(chosen_.begin(), chosen_.end(), true) > in_->max_size) {
            Index least = -1;
            for (Index i = 0; i < size_; ++i)
                if (chosen_[i] && in_->membership[i] != kKept &&
                    (least < 0 || removal(i) - in_->cost[i] < removal(least) - in_->cost[least]))
                    least = i;
            if (least < 0) return;
            apply({least, -1, 0});
        }
    }

    // Whether a column adds a direction to the chosen ones. Under a ridge it could gain without one, by sharing out
    // their coefficients.
    bool adds_rank(Index j) const {
        std::vector<Index> order;
        for (Index i = 0; i < size_; ++i)
            if (chosen_[i] && i != j) order.push_back(i);
        order.push_back(j);
        const Index count = order.size();
        std::vector<double> factor(count * count);  // Cholesky's, with zeros for the columns that add nothing
        for (Index a = 0; a < count; ++a)
            for (Index b = 0; b <= a; ++b) {
                double rest = in_->gram[order[a] * size_ + order[b]];
                for (Index k = 0; k < b; ++k) rest -= factor[a * count + k] * factor[b * count + k];
                if (a == b)
                    factor[a * count + a] = rest > kTie * in_->gram[order[a] * (size_ + 1)] ? std::sqrt(rest) : 0;
                else if (factor[b * count + b] > 0)
                    factor[a * count + b] = rest / factor[b * count + b];
            }
        return factor.back() > 0;
    }

    // The moves that promise a gain, given that no other coefficient changes sign.
    std::vector<Move> moves(const std::vector<char>& open) const {
        std::vector<Move> found;
        std::vector<int> uses(2 * size_);  // by group
        Index count = 0, groups = 0;
        const auto tally = [&](Index i, int change) {
            for (int side = 0; side < 2; ++side) {
                int& used = uses[in_->groups[2 * i + side]];
                groups += (used + change > 0) - (used > 0), used += change;
            }
            count += change;
        };
        for (Index i = 0; i < size_; ++i)
            if (chosen_[i]) tally(i, 1);
        for (Index i = -1; i < size_; ++i) {
            if (i >= 0 && (!chosen_[i] || in_->membership[i] == kKept)) continue;
            const double freed = i < 0 ? 0 : in_->cost[i] - removal(i), inverse = i < 0 ? 0 : -1 / at(i, i);
            if (freed > in_->least_gain) found.push_back({i, -1, freed});
            if (i >= 0) tally(i, -1);
            for (Index j = 0; j < size_ && count < in_->max_size; ++j) {
                if (chosen_[j] || !open[j]) continue;
                const double shared = i < 0 ? 0 : at(i, j) * inverse;
                const double pull = at(size_, j) + (i < 0 ? 0 : shared * coef(i));
                const double curvature = at(j, j) + (i < 0 ? 0 : shared * at(i, j));
                if (pull * in_->sign[j] < 0 || !independent(j, curvature)) continue;
                const double gain = freed + pull * pull / (2 * curvature) - in_->cost[j];
                if (gain <= in_->least_gain) continue;
                tally(j, 1);
                if (groups <= in_->max_groups && !has_twin(j, i)) found.push_back({i, j, gain});
                tally(j, -1);
            }
            if (i >= 0) tally(i, 1);
        }
        return found;
    }

    void apply(const Move& move) {
        if (move.out >= 0) sweep(move.out);
        if (move.in >= 0) sweep(move.in);
        repair();
    }

  private:
    double& at(Index i, Index j) { return table_[i * (size_ + 1) + j]; }
    double at(Index i, Index j) const { return table_[i * (size_ + 1) + j]; }
    double removal(Index i) const { return coef(i) * coef(i) / (-2 * at(i, i)); }

    bool has_twin(Index j, Index leaving) const {
        for (Index k = 0; in_->twins && k < size_; ++k)
            if (chosen_[k] && k != leaving && in_->twins[j * size_ + k]) return true;
        return false;
    }

    void sweep(Index k) {
        const std::vector<double> line(&at(k, 0), &at(k, 0) + size_ + 1);
        const double inverse = 1 / line[k], way = chosen_[k] ? -1 : 1;
        subtract_square(line.data(), size_ + 1, inverse, table_.data());
        for (Index i = 0; i <= size_; ++i) at(i, k) = at(k, i) = way * line[i] * inverse;
        at(k, k) = -inverse;
        cost_ += way * in_->cost[k];
        chosen_[k] = !chosen_[k];
    }

    const SubsetInput* in_;
    Index size_;
    std::vector<double> table_;
    std::vector<char> chosen_;
    double cost_ = 0;
};

// Under a ridge, a second copy of a column would seem to gain by halving the penalty.
bool repeats_earlier(const SubsetInput& in, Index j) {
    const auto gram = [&](Index a, Index b) { return in.gram[a * in.columns + b]; };
    for (Index i = 0; in.ridge[j] > 0 && i < j; ++i)
        if (gram(i, j) * gram(i, j) >= (1 - kTie) * gram(i, i) * gram(j, j) && gram(i, i) > 0) return true;
    return false;
}

}  // namespace

double best_subset(const SubsetInput& in, double* out) {
    Subset subset(in);
    const double before = subset.value_at(in.coef);
    std::vector<char> open(in.columns);
    for (Index j = 0; j < in.columns; ++j) {
        open[j] = in.membership[j] > kOut || (in.membership[j] == kOut && !repeats_earlier(in, j));
        if (in.membership[j] > kOut) subset.enter(j);
    }
    subset.repair();
    subset.trim();
    std::vector<Move> moves = subset.moves(open);
    for (Index tries = 0; !moves.empty() && tries < 20 * in.columns; ++tries) {
        auto best = moves.begin();
        for (auto move = moves.begin(); move != moves.end(); ++move)
            if (move->gain > best->gain * (1 + 1e3 * kTie)) best = move;
        Subset trial = subset;
        trial.apply(*best);
        if (trial.value() < subset.value() - in.least_gain && (!in.twins || best->in < 0 || trial.adds_rank(best->in)))
            subset = std::move(trial), moves = subset.moves(open);
        else
            moves.erase(best);
    }
    for (Index j = 0; j < in.columns; ++j) out[j] = subset.coef(j);
    return before - subset.value();
}

}  // namespace icpath
