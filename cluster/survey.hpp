// Decides which of the records that a host holds still count. The daemon and `weft` both go by it.
//
// A record is current if it is young, and a chain of daemons that answer each other leads to its
// host. So a host that dies stops being current as soon as its neighbours miss it. Its last record
// is then remembered for as long as a chain of cables, lost ones included, leads to it.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "cluster/records.hpp"

namespace weft::cluster {

class Survey {
 public:
  // The records must outlive it.
  explicit Survey(std::span<const AgedRecord> records);

  // Each in the order of the ids.
  [[nodiscard]] const std::vector<const AgedRecord*>& current() const { return current_; }
  [[nodiscard]] const std::vector<const AgedRecord*>& remembered() const { return remembered_; }
  [[nodiscard]] bool counts(const AgedRecord& record) const;

  // What the port's own host says of it now. Null if that host is not current.
  [[nodiscard]] const PortRecord* current_port(Guid port) const;
  // Somebody has run `weft forget` on it.
  [[nodiscard]] bool is_forgotten(const PortRecord& port) const;
  // The port has a cable, or misses one that has neither been forgotten nor plugged in elsewhere.
  [[nodiscard]] bool has_cable(const PortRecord& port) const;

 private:
  struct Owner {
    const AgedRecord* record{};
    const PortRecord* port{};
  };

  void find_owners(std::span<const AgedRecord> records);
  [[nodiscard]] const AgedRecord* far_record(const PortRecord& port) const;

  std::map<Guid, Owner> owners_;  // by port
  std::map<Guid, Guid> links_;    // both ways, as the current records have them
  std::vector<Forgotten> forgotten_;
  std::vector<const AgedRecord*> current_, remembered_;
};

}  // namespace weft::cluster
