// Carries out `weft partitions add` and its siblings, and reports members that select no port.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/lifetime.hpp"
#include "partitions/order.hpp"
#include "sm/manager/sm_context.hpp"
#include "sm/sa/snapshot.hpp"

namespace weft::sm {

// It outlasts the master's role, since a command may still be waiting when that ends.
class PartitionCommands {
 public:
  struct Master {
    std::function<std::shared_ptr<const sa::Snapshot>()> snapshot;  // null if it has none
    std::function<void(OutcomeHandler)> run_round;
  };

  PartitionCommands(SmContext& context, Master master)
      : context_{context}, master_{std::move(master)} {}

  // These are for a master that has a snapshot. The outcome's problems are the command's own.
  void carry_out(const partitions::Order& order, const std::string& asker, OutcomeHandler done);
  void on_poll_tick();

 private:
  void finish(PKey key, Outcome outcome, const Outcome& round, const OutcomeHandler& done);
  void forget_open_fabric();

  SmContext& context_;
  Master master_;
  std::weak_ptr<const config::Config> checked_config_;
  std::weak_ptr<const Fabric> checked_fabric_;
  Time next_check_{};
  std::vector<Problem> found_, reported_;
  Lifetime lifetime_;
};

}  // namespace weft::sm
