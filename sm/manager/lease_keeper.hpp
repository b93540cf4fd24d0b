// Counts how long the ports that have leases stay away, and frees the LIDs of those long gone.
//
// Only the time during which this SM is a running master counts. So a lease does not expire because
// the clock jumps, or because the whole cluster was switched off.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sm/manager/sm_context.hpp"

namespace weft::sm {

class LeaseKeeper {
 public:
  explicit LeaseKeeper(SmContext& context);
  LeaseKeeper(const LeaseKeeper&) = delete;
  LeaseKeeper& operator=(const LeaseKeeper&) = delete;
  ~LeaseKeeper() { context_.on_departure = nullptr; }

  // For a master whose subnet is up.
  void on_poll_tick();
  // Stores the ages, which are otherwise stored only now and then.
  void store();

  [[nodiscard]] std::vector<LeaseState> leases() const;
  // The words are GUIDs, LIDs, host names and hostlists. With none, all absent ports are meant.
  Outcome forget(const std::vector<std::string>& words, bool dry_run, const std::string& asker);

 private:
  struct Away {
    Absence absence;
    Duration counted_at{};  // what `served_` was when the absence had its `seconds`
  };

  [[nodiscard]] Absence absence_of(Guid port) const;
  void follow_fabric();
  void expire(Duration expiry);
  void drop(const std::vector<Guid>& ports, Problem event);
  [[nodiscard]] Problem about(const std::vector<Guid>& ports, Problem problem) const;

  SmContext& context_;
  std::map<Guid, Away> away_;
  std::weak_ptr<const Fabric> followed_;
  std::size_t followed_leases_{};
  Time last_tick_;
  Duration served_{}, checked_at_{}, stored_at_{};
};

}  // namespace weft::sm
