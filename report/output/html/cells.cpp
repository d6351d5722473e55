#include "report/output/html/cells.h"

#include <algorithm>
#include <bit>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>
#include <span>

#include "base/clock.h"
#include "base/int_map.h"

namespace sprof::report::html {
namespace {

// What the cells of a block share, beyond their lane and time.
uint64_t block_key(const PageSample& cell) {
  return pack(cell.region, static_cast<uint32_t>(cell.state) << 16U |
                               static_cast<uint32_t>(cell.kind) << 8U | cell.phase);
}

bool share_a_place(const PageSample& one, const PageSample& other, size_t shift) {
  return one.lane == other.lane && one.slice >> shift == other.slice >> shift &&
         one.bar >> shift == other.bar >> shift;
}

class CellEncoder {
 public:
  void add(const PageSample& sample) {
    if (!pending_.empty() && !share_a_place(pending_.back(), sample, 0)) flush();
    const auto [entry, added] =
        index_.try_emplace({block_key(sample), sample.stack}, pending_.size());
    if (added) return pending_.push_back(sample);
    pending_[entry->second].amount += sample.amount;
    pending_[entry->second].wall_ns += sample.wall_ns;
  }

  Cells finish() {
    flush();
    cells_.bytes = blocks_ + steps_ + amounts_ + excesses_;
    return std::move(cells_);
  }

 private:
  static void append(std::string& run, uint64_t number) {
    protozero::add_varint_to_buffer(&run, number);
  }

  static uint64_t to_us(uint64_t ns) { return (ns + kNsPerUs / 2) / kNsPerUs; }

  void flush() {
    std::ranges::sort(pending_, {}, [](const PageSample& cell) {
      return std::pair(block_key(cell), cell.stack);
    });
    for (auto first = pending_.begin(); first != pending_.end();) {
      const auto end = std::find_if(first, pending_.end(), [&](const PageSample& cell) {
        return block_key(cell) != block_key(*first);
      });
      write_block({first, end});
      first = end;
    }
    pending_.clear();
    index_ = {};
  }

  void write_block(std::span<const PageSample> block) {
    const PageSample& first = block.front();
    for (const uint32_t number :
         {first.lane, first.slice, first.bar, first.region, static_cast<uint32_t>(first.state),
          static_cast<uint32_t>(first.kind), uint32_t{first.phase},
          static_cast<uint32_t>(block.size())}) {
      append(blocks_, number);
    }
    uint32_t stack = 0;
    for (const PageSample& cell : block) {
      append(steps_, cell.stack - std::exchange(stack, cell.stack));
      if (cell.state == CellState::kRunning) {
        const auto excess = static_cast<int64_t>(to_us(cell.wall_ns) - to_us(cell.amount));
        append(amounts_, to_us(cell.amount));
        append(excesses_, protozero::encode_zigzag64(excess));
      } else {
        append(amounts_, cell.wall_ns != 0 ? to_us(cell.wall_ns) : cell.amount);
      }
    }
    ++cells_.block_count;
    cells_.cell_count += block.size();
  }

  std::vector<PageSample> pending_;
  IntPairMap<size_t> index_;
  std::string blocks_;
  std::string steps_;
  std::string amounts_;
  std::string excesses_;
  Cells cells_;
};

}  // namespace

std::vector<uint64_t> count_cells(const Replay& replay, size_t stack_count, uint32_t slice_count) {
  std::vector<uint64_t> counts(std::bit_width(slice_count - 1) + 1);
  std::vector<PageSample> last_seen(stack_count, {~0U, 0, 0, CellState::kRunning, 0, 0, 0});
  replay([&](const PageSample& sample) {
    const PageSample last = std::exchange(last_seen[sample.stack], sample);
    for (size_t shift = 0; shift < counts.size(); ++shift) {
      if (share_a_place(last, sample, shift)) break;
      ++counts[shift];
    }
  });
  return counts;
}

Cells encode_cells(const Replay& replay, uint32_t shift) {
  CellEncoder encoder;
  replay([&](PageSample sample) {
    sample.slice >>= shift;
    sample.bar >>= shift;
    encoder.add(sample);
  });
  return encoder.finish();
}

}  // namespace sprof::report::html
