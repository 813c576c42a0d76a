// Most values fall between two that were already found in one bin. They are in that bin, and no new extreme of it.
#pragma once

#include "tiles.hpp"

namespace icpath {

// A value's place on a fine grid, which never falls as the value rises.
using Cell = std::uint16_t;
constexpr int kLastCell = 65535;
// Tables by cell are of a grid that is coarser by so many bits, and so fit in the first-level cache.
constexpr int kCoarser = 3, kCoarseCells = (kLastCell >> kCoarser) + 1;

// The cells whose values' bins are known.
class SettledCells {
  public:
    // `ends` are the cells of each bin's least and greatest value. Those of the `special` codes stay in doubt.
    void assign(const Cell* ends, Index n_bins, const std::vector<Cell>& special);
    // Writes the bins, and the places of those in doubt, which need room for 32 more. Returns how many these are.
    Index look_up(const Cell* cells, Index count, Bin* out, std::uint16_t* places, Ahead ahead) const;

  private:
    std::vector<Bin> by_cell_;
    std::vector<Cell> tree_, special_;  // in its place, for a processor that can search in its registers
};

}  // namespace icpath
