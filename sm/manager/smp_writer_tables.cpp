// The part of the writer that writes the blocks of LFTs, MFTs, and the P_Key, SL2VL, VL arbitration
// and GUID tables. It checks each reply against what was sent.
#include <algorithm>
#include <array>

#include "sm/manager/smp_writer.hpp"
#include "sm/plan/qos.hpp"

namespace weft::sm {
namespace {

// Until such a write is known to have been taken, the port counts as holding its old keys.
bool revokes(const Block& before, const BlockWrite& block) {
  if (block.place.table != Table::pkeys) return false;
  for (std::size_t at = 0; at < before.size(); at += 2) {
    const auto key_in = [&](const Block& keys) { return PKey(keys[at] << 8 | keys[at + 1]); };
    const PKey old = key_in(before);
    const PKey now = key_in(block.bytes);
    if (is_valid(old) && now != old && now != as_full_member(old)) return true;
  }
  return false;
}

}  // namespace

void SmpWriter::write(const BlockWrite& block) {
  const BlockPlace place = block.place;
  const PortId port = plan::port_of(fabric_, place);
  const Setting setting = plan::setting_of(place.table);
  // After one failure, the rest of the table would only meet the same refusal or timeout.
  if (is_paused(port, setting) || has_failed(port, setting)) return;
  const auto agent = agent_of(port);
  if (!agent) return fail(port, setting, {});

  const Guid device = fabric_[place.device].guid;
  const Block* cached = cache_.tables.find(device, place.table, place.modifier);
  const auto before = cached != nullptr ? std::optional{*cached} : std::nullopt;
  // A retry may be given up, and then no handler runs.
  const bool keeps_old_block = before && is_planned_for(port, setting) && revokes(*before, block);
  if (before && before != block.bytes && !keeps_old_block)
    cache_.tables.forget(device, place.table, place.modifier);
  above_top_.erase(place);
  ask(port, std::array{setting},
      mad::smp_set(*agent, mad::Attribute{raw(place.table)}, place.modifier, block.bytes),
      [this, &block, device, before](const mad::Reply& reply) {
        const BlockPlace place = block.place;
        if (reply.ok() && plan::reply_matches(fabric_, block, mad::smp_data(reply.bytes))) {
          return cache_.tables.store(device, place.table, place.modifier, block.bytes);
        }
        if (waits_for_top(block, reply)) {
          above_top_[place] = block.bytes;
          return;
        }
        // The plan goes by what the device has kept, and it may not be possible to read that.
        if (reply.ok() && place.table == Table::pkeys) {
          cache_.tables.store(device, place.table, place.modifier, mad::smp_data(reply.bytes));
        } else if (!reply.ok() && before && (reply.answered || revokes(*before, block))) {
          cache_.tables.store(device, place.table, place.modifier, *before);
        }
        on_block_failed(block, reply);
      });
}

// Some switches take nothing above their top. It is not in use either, so the waves may go on.
bool SmpWriter::waits_for_top(const BlockWrite& block, const mad::Reply& reply) const {
  if (!step_.forwarding || tops_are_written_ || !reply.answered) return false;
  const SwitchSettings& tops =
      discovery_.switch_info(fabric_.node_of(block.place.device).guid()).settings;
  const std::size_t in_use = plan::bytes_in_use(block.place, tops);
  if (in_use == 0) return true;
  if (!reply.ok() || in_use == block.bytes.size()) return false;
  const Block shown = mad::smp_data(reply.bytes);
  return std::equal(shown.begin(), shown.begin() + in_use, block.bytes.begin());
}

void SmpWriter::on_block_failed(const BlockWrite& block, const mad::Reply& reply) {
  const BlockPlace place = block.place;
  const PortId port = plan::port_of(fabric_, place);
  if (place.table == Table::sl_to_vl) {
    // What was read from input 0 stands for the whole output, and is now in doubt.
    cache_.tables.forget(fabric_[place.device].guid, place.table, place.modifier & 0xFF);
    if ((place.modifier & plan::all_inputs) != 0) return write_sl_to_vl_by_input(block, 0);
  }
  fail(port, plan::setting_of(place.table), WriteFailure::of(reply));
}

// The plain form of an optimized write, which some switches advertise and do not take.
void SmpWriter::write_sl_to_vl_by_input(const BlockWrite& block, unsigned input) {
  const BlockPlace place = block.place;
  if (input > fabric_.node_of(place.device).info.port_count) {
    return cache_.tables.store(fabric_[place.device].guid, place.table, place.modifier,
                               block.bytes);
  }
  const PortId port = plan::port_of(fabric_, place);
  const auto agent = agent_of(port);
  if (!agent) return fail(port, Setting::sl_to_vl, {});
  ask(port, std::array{Setting::sl_to_vl},
      mad::smp_set(*agent, mad::Attribute{raw(place.table)}, input << 8 | (place.modifier & 0xFF),
                   block.bytes),
      [this, &block, port, input](const mad::Reply& reply) {
        if (reply.ok() && plan::reply_matches(fabric_, block, mad::smp_data(reply.bytes))) {
          return write_sl_to_vl_by_input(block, input + 1);
        }
        fail(port, Setting::sl_to_vl, WriteFailure::of(reply));
      });
}

}  // namespace weft::sm
