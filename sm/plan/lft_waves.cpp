// Orders the LFT writes in waves, so that the mix of old and new entries never holds a forwarding
// loop or a credit loop.
//
// Two safe sets of LFTs are not safe when mixed. But LFTs that keep the Up*/Down* rule, that no
// entry leads down to a switch whose own entry leads up, hold no loop however incomplete they are.
// So the first wave drops the old entries that break the rule under the new order. From then on an
// entry waits only for those that must change for it to keep the rule.
//
// LFTs that obey no Up*/Down* order are reached in two steps: first every entry that changes is
// dropped, and then all are written.
#include <algorithm>
#include <bit>
#include <ranges>

#include "routing/graph.hpp"
#include "sm/plan/lft_plan.hpp"

namespace weft::plan {
namespace {

using routing::BySwitch;
using verify::no_switch;

using WaveNumber = std::uint16_t;
constexpr WaveNumber dropping_wave = 0;
// A block in use whose content is unknown may break the rule, so nothing else goes before it.
constexpr WaveNumber unknown_wave = 1;
constexpr WaveNumber first_ordinary_wave = 2;

constexpr Block unrouted_block = [] {
  Block block{};
  block.fill(raw(no_route));
  return block;
}();

// One switch's block of the index at hand.
struct BlockChange {
  Block old;  // after the drops; an unknown block counts as empty
  Block wanted;
  bool is_known{};
  bool is_dropped_from{};
  bool must_write{};
  WaveNumber earliest{};
  WaveNumber last{};
  std::array<WaveNumber, lids_per_block> waves;  // of the entries that differ
};

class LftWavePlanner {
 public:
  LftWavePlanner(const Fabric& fabric, const LftPlan& plan, const TableCache& cache,
                 const FrozenLfts* frozen, std::vector<NodeId> bypassed)
      : plan_{plan},
        fabric_{fabric},
        frozen_{frozen},
        bypassed_{std::move(bypassed)},
        tables_{frozen != nullptr ? frozen->tables : plan.tables},
        channels_{fabric_},
        changes_(fabric_.switches().size()),
        open_after_(fabric_.switches().size()) {
    for (const NodeId at : fabric_.switches()) {
      cached_lfts_.push_back(cache.lft(fabric_[fabric_[at].first_port].guid));
    }
  }

  std::vector<Wave> make() &&;

 private:
  std::uint64_t load(unsigned index);
  void allow_for_frozen();
  void drop_routes_into_bypassed();
  void drop_rule_breakers(unsigned offset);
  void schedule(unsigned offset);
  void schedule_together(std::uint64_t offsets);
  void emit(NodeId at, unsigned index);
  void write(WaveNumber wave, NodeId at, unsigned index, const Block& bytes);
  void drop(NodeId at, unsigned offset) {
    changes_[at].old[offset] = raw(no_route);
    changes_[at].is_dropped_from = true;
  }

  [[nodiscard]] bool differs(NodeId at, unsigned offset) const {
    return changes_[at].old[offset] != changes_[at].wanted[offset];
  }
  [[nodiscard]] NodeId old_next(NodeId at, unsigned offset) const {
    return channels_.next(at, PortNumber{changes_[at].old[offset]});
  }
  [[nodiscard]] NodeId new_next(NodeId at, unsigned offset) const {
    return channels_.next(at, PortNumber{changes_[at].wanted[offset]});
  }
  // A switch that does not answer still forwards, and may take any turn.
  [[nodiscard]] bool leads_out_of_sight(NodeId at, unsigned offset) const {
    const PortId exit = fabric_.port(at, PortNumber{changes_[at].old[offset]});
    return exit != no_port && fabric_[exit].number != management_port &&
           !fabric_[exit].is_cabled() && fabric_[exit].info.state == PortState::active;
  }
  [[nodiscard]] bool goes_up(NodeId at, NodeId next) const {
    return next != no_switch && plan_.order.goes_up(at, next);
  }
  [[nodiscard]] bool goes_down(NodeId at, NodeId next) const {
    return next != no_switch && !plan_.order.goes_up(at, next);
  }

  const LftPlan& plan_;
  const Fabric& fabric_;
  const FrozenLfts* frozen_;
  std::vector<NodeId> bypassed_;
  const Lfts& tables_;
  verify::Channels channels_;
  std::vector<CachedLft> cached_lfts_;
  bool knows_nothing_{};
  BySwitch<BlockChange> changes_;
  BySwitch<WaveNumber> open_after_;  // the wave from which a switch's new route has no gap
  std::vector<Wave> waves_;
};

template <typename Visit>
void for_each_bit(std::uint64_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(static_cast<unsigned>(std::countr_zero(bits)));
}

// Returns a bit for each LID of the block that has a route now and changes on some switch.
std::uint64_t LftWavePlanner::load(unsigned index) {
  const unsigned first_lid = index * lids_per_block;
  Block differences{};
  Block routed{};
  for (const NodeId at : fabric_.switches()) {
    const SwitchInfo& info = fabric_[at].switch_info;
    const Block* cached = cached_lfts_[raw(at)][index];
    BlockChange& change = changes_[at];
    change.is_known = cached != nullptr;
    change.old = change.is_known ? *cached : unrouted_block;
    change.wanted = tables_.block(at, index);
    change.must_write =
        first_lid < info.linear_capacity &&
        (change.is_known ? change.old != change.wanted : first_lid <= raw(tables_.top()));
    const bool is_in_use = raw(info.settings.linear_top) >= std::max(first_lid, 1U);
    const bool is_risky = !change.is_known && is_in_use && !knows_nothing_;
    change.earliest = change.last = is_risky ? unknown_wave : first_ordinary_wave;
    change.is_dropped_from = false;
    change.waves.fill(change.earliest);
    for (unsigned offset = 0; offset < lids_per_block; ++offset) {
      differences[offset] |= change.old[offset] ^ change.wanted[offset];
      routed[offset] |= change.old[offset] ^ raw(no_route);
    }
  }
  std::uint64_t offsets = 0;
  for (unsigned offset = 0; offset < lids_per_block; ++offset) {
    if (differences[offset] != 0 && routed[offset] != 0) offsets |= std::uint64_t{1} << offset;
  }
  return offsets;
}

// A frozen switch changes nothing. A stub is first cut off from all that it does not deliver, and
// from then on is as harmless as one with an empty table.
void LftWavePlanner::allow_for_frozen() {
  for (const NodeId at : frozen_->switches) {
    BlockChange& change = changes_[at];
    if (frozen_->are_stubs) change.wanted = unrouted_block;
    change.old = change.wanted;
    change.must_write = false;
  }
}

void LftWavePlanner::drop_routes_into_bypassed() {
  for (const NodeId at : fabric_.switches()) {
    for (unsigned offset = 0; offset < lids_per_block; ++offset) {
      if (differs(at, offset) && std::ranges::count(bypassed_, old_next(at, offset)) != 0) {
        drop(at, offset);
      }
    }
  }
}

void LftWavePlanner::drop_rule_breakers(unsigned offset) {
  for (const NodeId at : fabric_.switches()) {
    const NodeId next = old_next(at, offset);
    if (next == no_switch) {
      if (differs(at, offset) && leads_out_of_sight(at, offset)) drop(at, offset);
    } else if (!plan_.obeys_order || next == at) {
      if (differs(at, offset)) drop(at, offset);
    } else if (goes_down(at, next) && goes_up(next, old_next(next, offset))) {
      // The plan obeys the order, so one of the two has to change anyway.
      drop(differs(at, offset) ? at : next, offset);
    }
  }
}

// Entries that will lead down wait only for later switches' that will too. Those that will lead up
// wait only for earlier switches', or for ones that will lead down. So two passes find every wave.
void LftWavePlanner::schedule(unsigned offset) {
  const auto wave_of = [&](NodeId at) -> WaveNumber& { return changes_[at].waves[offset]; };
  const auto wait = [&](NodeId at, WaveNumber until_after) {
    wave_of(at) = std::max<WaveNumber>(wave_of(at), until_after + 1);
  };
  const auto place = [&](NodeId at, NodeId next) {
    open_after_[at] = next == no_switch ? dropping_wave : open_after_[next];
    if (!differs(at, offset)) return;
    wave_of(at) = std::max(wave_of(at), changes_[at].earliest);
    if (goes_down(at, next) && goes_up(next, old_next(next, offset))) wait(at, wave_of(next));

    const NodeId old = old_next(at, offset);
    // A route that may be working is not given up for one that has a gap yet.
    if (old != no_switch) wait(at, open_after_[at]);
    if (old == no_switch) open_after_[at] = std::max(open_after_[at], wave_of(at));
    if (goes_down(at, old) && goes_up(old, new_next(old, offset))) wait(old, wave_of(at));
    changes_[at].last = std::max(changes_[at].last, wave_of(at));
  };
  for (const NodeId at : plan_.order.sequence() | std::views::reverse) {
    if (const NodeId next = new_next(at, offset); !goes_up(at, next)) place(at, next);
  }
  for (const NodeId at : plan_.order.sequence()) {
    if (const NodeId next = new_next(at, offset); goes_up(at, next)) place(at, next);
  }
}

// Holds each block back until all its entries can go in one write. That delays others in turn, and
// if blocks wait for each other in a circle it never ends; then each entry goes as soon as it can.
void LftWavePlanner::schedule_together(std::uint64_t offsets) {
  constexpr int most_tries = 4;
  const auto schedule_all = [&] {
    for_each_bit(offsets, [&](unsigned offset) { schedule(offset); });
  };
  for (int tries = 0; tries < most_tries; ++tries) {
    schedule_all();
    bool is_stable = true;
    for (const NodeId at : fabric_.switches()) {
      BlockChange& change = changes_[at];
      if (change.earliest == unknown_wave || change.earliest == change.last) continue;
      change.earliest = change.last;
      for (WaveNumber& wave : change.waves) {
        is_stable = is_stable && (wave == change.last || !differs(at, &wave - change.waves.data()));
        wave = change.last;
      }
    }
    if (is_stable) return;
  }
  for (const NodeId at : fabric_.switches()) {
    BlockChange& change = changes_[at];
    change.earliest = change.last = std::min(change.earliest, first_ordinary_wave);
    change.waves.fill(change.earliest);
  }
  schedule_all();
}

void LftWavePlanner::write(WaveNumber wave, NodeId at, unsigned index, const Block& bytes) {
  if (wave >= waves_.size()) waves_.resize(wave + 1U);
  waves_[wave].push_back({{fabric_[at].first_port, Table::lft, index}, bytes});
}

void LftWavePlanner::emit(NodeId at, unsigned index) {
  const BlockChange& change = changes_[at];
  if (change.is_dropped_from) write(dropping_wave, at, index, change.old);
  Block written = change.old;
  bool is_known = change.is_known;
  for (WaveNumber wave = change.earliest; wave <= change.last; ++wave) {
    Block bytes = written;
    for (unsigned offset = 0; offset < lids_per_block; ++offset) {
      if (change.waves[offset] == wave) bytes[offset] = change.wanted[offset];
    }
    if (bytes != written || !is_known) write(wave, at, index, bytes);
    written = bytes;
    is_known = true;
  }
}

std::vector<Wave> LftWavePlanner::make() && {
  // Blocks above the top are cleared too: they are in use until the switch gets its new top.
  std::size_t block_count = 0;
  for (const CachedLft& own : cached_lfts_) block_count = std::max(block_count, own.size());
  knows_nothing_ = block_count == 0;
  block_count = std::max<std::size_t>(block_count, blocks_up_to(tables_.top()));
  if (knows_nothing_) {
    waves_.resize(first_ordinary_wave + 1);
    waves_.back().reserve(block_count * cached_lfts_.size());
  }

  for (unsigned index = 0; index < block_count; ++index) {
    const std::uint64_t offsets = load(index);
    if (frozen_ != nullptr) allow_for_frozen();
    if (!bypassed_.empty()) drop_routes_into_bypassed();
    for_each_bit(offsets, [&](unsigned offset) { drop_rule_breakers(offset); });
    if (plan_.obeys_order && offsets != 0) schedule_together(offsets);
    for (const NodeId at : fabric_.switches()) {
      if (changes_[at].must_write) emit(at, index);
    }
  }
  std::erase_if(waves_, [](const Wave& wave) { return wave.empty(); });
  return std::move(waves_);
}

}  // namespace

std::vector<Wave> lft_waves(const LftPlan& plan, const TableCache& cache) {
  return lft_waves(*plan.fabric, plan, cache, nullptr, {});
}

std::vector<Wave> lft_waves(const Fabric& fabric, const LftPlan& plan, const TableCache& cache,
                            const FrozenLfts* frozen, std::vector<NodeId> bypassed) {
  if (frozen != nullptr && frozen->are_stubs) {
    bypassed.insert(bypassed.end(), frozen->switches.begin(), frozen->switches.end());
  }
  return LftWavePlanner{fabric, plan, cache, frozen, std::move(bypassed)}.make();
}

}  // namespace weft::plan
