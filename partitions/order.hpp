// Works out what a command such as `weft partitions add` makes of the edits.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "config/partition_edits.hpp"
#include "fabric/fabric.hpp"
#include "ib/problem.hpp"

namespace weft::partitions {

struct Order {
  enum class Action : std::uint8_t { add, remove, create, erase, reset };

  Action action{};
  std::string name;                  // or a P_Key
  std::vector<std::string> members;  // as typed
  bool limited{};
  std::vector<std::string> settings;  // create: keys of a [[partition]], as "mtu=4096"
  bool dry_run{};
};

struct OrderInputs {
  const Fabric& fabric;
  const config::Access& policy;
  const config::PartitionEdits& edits;
  std::set<PKey> held;  // every key in the ports' tables, with its membership bit
};

struct OrderResult {
  config::PartitionEdits edits;
  std::string name;
  PKey key{};                      // 0 if there is no such partition, and none was wanted
  std::vector<Problem> unmatched;  // members that select no port
};

// A host name stands for the ports that have it now, and their GUIDs are stored. So a host that
// takes the name later gains nothing. Throws Error if the order is refused.
OrderResult apply_order(const Order& order, const OrderInputs& inputs);

// One problem for each edit that the config has left without its partition.
std::vector<Problem> unused_edits(const config::Access& policy,
                                  const config::PartitionEdits& edits);

}  // namespace weft::partitions
