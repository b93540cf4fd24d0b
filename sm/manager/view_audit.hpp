// After a takeover from a copy, slowly reads all that was taken on trust: the tables, the ports of
// the switches and the node descriptions.
#pragma once

#include <deque>
#include <functional>

#include "fabric/table_cache.hpp"
#include "sm/manager/sm_context.hpp"

namespace weft::sm {

// Null if it is unknown. An optimized SL2VL write stands for the tables of all the inputs.
const Block* known_block(const Fabric& fabric, const TableCache& tables, BlockPlace place);
// Whether a block that was read means the same as the one that the device is taken to hold.
bool block_holds(const Fabric& fabric, const BlockWrite& known, Block read);

class ViewAudit {
 public:
  struct Hooks {
    std::function<bool()> is_in_round;
    std::function<void(PortKey end_port)> on_changed_node;
    // The audit has ended, since no other table can be trusted either.
    std::function<void(PortKey end_port)> on_changed_table;
  };

  ViewAudit(SmContext& context, const TableCache& tables, Hooks hooks);

  void start();

 private:
  struct Item {
    Guid node{};
    std::uint32_t modifier{};
    mad::Attribute attribute{};
    PortNumber port{};
    std::uint8_t losses{};
  };

  void list_items();
  void tick();
  void ask(Item item);
  [[nodiscard]] bool holds(const Item& item, PortId port, const Block& read) const;

  SmContext& context_;
  const TableCache& tables_;
  Hooks hooks_;
  Alarm alarm_;
  mad::Batch batch_;
  std::deque<Item> items_;
};

}  // namespace weft::sm
