#include "sm/manager/view_audit.hpp"

#include <algorithm>
#include <utility>

#include "mad/attributes.hpp"
#include "mad/port_info.hpp"
#include "sm/plan/programmed_attributes.hpp"
#include "sm/plan/qos.hpp"

namespace weft::sm {
namespace {

constexpr Duration audit_step = 100ms;
// About one for each switch, so that no write of a repair queues behind them.
constexpr std::size_t fewest_reads_in_a_step = 4;
constexpr std::size_t most_reads_in_a_step = 200;

}  // namespace

const Block* known_block(const Fabric& fabric, const TableCache& tables, BlockPlace place) {
  const BlockPlace optimized{place.device, place.table, plan::all_inputs | (place.modifier & 0xFF)};
  const Block* known = place.table == Table::sl_to_vl ? tables.find(fabric, optimized) : nullptr;
  return known != nullptr ? known : tables.find(fabric, place);
}

bool block_holds(const Fabric& fabric, const BlockWrite& known, Block read) {
  const BlockPlace place = known.place;
  if (place.table == Table::lft || place.table == Table::mft) {
    const std::size_t in_use =
        plan::bytes_in_use(place, fabric.node_of(place.device).switch_info.settings);
    std::copy(known.bytes.begin() + in_use, known.bytes.end(), read.begin() + in_use);
  }
  return plan::reply_matches(fabric, known, read);
}

ViewAudit::ViewAudit(SmContext& context, const TableCache& tables, Hooks hooks)
    : context_{context},
      tables_{tables},
      hooks_{std::move(hooks)},
      alarm_{context.executor},
      batch_{context.window} {}

// The hosts that join their groups again come first.
void ViewAudit::start() {
  alarm_.set(2s, [this] {
    list_items();
    tick();
  });
}

void ViewAudit::list_items() {
  const Fabric& fabric = *context_.fabric();
  const auto add = [&](PortId port, mad::Attribute attribute, std::uint32_t modifier) {
    items_.push_back({fabric.node_of(port).guid(), modifier, attribute, fabric[port].number});
  };
  std::vector<NodeId> switches;
  for (const NodeId id : fabric.switches()) switches.push_back(id);
  std::vector<BlockPlace> places =
      plan::blocks_to_read({fabric, *context_.config(), tables_, switches});
  // P_Key tables first, and each table block by block across the devices.
  std::ranges::stable_sort(
      places, {}, [](const BlockPlace& place) { return std::pair{place.table, place.modifier}; });
  for (const BlockPlace& place : places) {
    add(place.device, mad::Attribute{raw(place.table)}, place.modifier);
  }
  for (unsigned number = 1; number < raw(no_route); ++number) {
    for (const NodeId id : switches) {
      const PortId port = fabric.port(id, static_cast<PortNumber>(number));
      if (port == no_port) continue;
      add(port, mad::Attribute::port_info,
          mad::port_info_modifier(fabric[port].number, fabric[port].info.capabilities));
    }
  }
  for (const PortId port : fabric.end_ports()) add(port, mad::Attribute::node_description, 0);
}

void ViewAudit::tick() {
  if (items_.empty() && batch_.pending() == 0) return items_.shrink_to_fit();
  alarm_.set(audit_step, [this] { tick(); });
  if (hooks_.is_in_round()) return;
  const std::size_t most = std::clamp(context_.fabric()->switches().size(), fewest_reads_in_a_step,
                                      most_reads_in_a_step);
  while (!items_.empty() && batch_.pending() < most) {
    const Item item = items_.front();
    items_.pop_front();
    ask(item);
  }
}

void ViewAudit::ask(Item item) {
  constexpr unsigned most_losses = 3;
  const PortKey key{item.node, item.port};
  const auto agent = context_.discovery.agent(key);
  if (!agent) return;
  const auto on_reply = [=, this, stamp = context_.view_stamp](const mad::Reply& reply) mutable {
    const view::Stamp& now = context_.view_stamp;
    const bool is_mft = raw(item.attribute) == raw(Table::mft);
    // What was read may be from before a write.
    if (hooks_.is_in_round() || now.subnet != stamp.subnet ||
        (is_mft && now.multicast != stamp.multicast)) {
      return items_.push_back(item);
    }
    if (!reply.is_final() && ++item.losses < most_losses) return items_.push_back(item);
    const Fabric& fabric = *context_.fabric();
    const auto port = fabric.find_port(key);
    if (!reply.ok() || !port || holds(item, *port, mad::smp_data(reply.bytes))) return;
    const PortKey end_port = fabric.key(fabric.end_port_of(*port));
    if (item.attribute == mad::Attribute::port_info ||
        item.attribute == mad::Attribute::node_description) {
      return hooks_.on_changed_node(end_port);
    }
    items_.clear();
    batch_.cancel();
    hooks_.on_changed_table(end_port);
  };
  batch_.ask(mad::single_try(mad::smp_get(*agent, item.attribute, item.modifier)), on_reply);
}

bool ViewAudit::holds(const Item& item, PortId port, const Block& read) const {
  const Fabric& fabric = *context_.fabric();
  if (item.attribute == mad::Attribute::node_description) {
    return mad::decode_description(read) == fabric.node_of(port).description;
  }
  if (item.attribute == mad::Attribute::port_info) {
    const PortInfo& known = fabric[port].info;
    PortInfo seen = mad::decode_port_info(read, known.capabilities);
    if (!seen.link_is_up() && !known.link_is_up()) return true;
    seen.settings.m_key = known.settings.m_key;
    return seen.state == known.state && seen.mode == known.mode && seen.settings == known.settings;
  }
  const BlockPlace place{port, Table{raw(item.attribute)}, item.modifier};
  const Block* known = known_block(fabric, tables_, place);
  return known == nullptr || plan::port_of(fabric, place) == no_port ||
         block_holds(fabric, {place, *known}, read);
}

}  // namespace weft::sm
