// The master's record of what one standby has been sent. It makes the replies: first the whole
// view, and then whatever has changed. Each reply takes a bounded amount of work.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>

#include "sm/plan/lft_plan.hpp"
#include "sm/view/messages.hpp"

namespace weft::view {

// The master's view, between two rounds.
struct Source {
  std::shared_ptr<const Fabric> fabric;
  const TableCache& tables;
  std::shared_ptr<const plan::LftPlan> routes;
  std::function<sa::Registrations(Guid port)> registrations_of;
  Time now;
};

class Stream {
 public:
  // Without `shares_access`, only the topology, the LFTs and the baseline are sent.
  Stream(const Fabric& fabric, bool shares_access);

  [[nodiscard]] bool shares_access() const { return shares_access_; }

  void note(const TableCache::Change& change);
  void note_registrations(Guid port);

  // Appends the next records. True if the standby then has everything.
  bool fill(std::string& records, const Source& source);

 private:
  // Each returns true when it has no more to send.
  bool add_nodes(std::string& records, const Source& source);
  bool add_tables(std::string& records, const TableCache& tables);
  bool add_baseline(std::string& records, const routing::BaselineRoutes& baseline);
  bool add_displaced(std::string& records, const routing::BaselineRoutes& baseline);
  bool add_routes(std::string& records, const Source& source);
  bool add_registrations(std::string& records, const Source& source);
  void add_device(std::string& records, const TableCache& tables, Guid device) const;
  [[nodiscard]] bool is_shared(Table table) const;

  bool shares_access_;

  // A Fabric is compared with the digests a few nodes at a time.
  std::unordered_map<Guid, std::size_t> node_digests_;
  std::shared_ptr<const Fabric> being_compared_;
  std::weak_ptr<const Fabric> compared_;
  std::uint32_t next_node_{};

  std::set<Guid> devices_due_;  // with all their blocks
  std::set<TableCache::Change> blocks_due_;
  std::set<Guid> registrations_due_;

  std::weak_ptr<const plan::LftPlan> routes_sent_;
  std::size_t order_digest_{};
  routing::BaselineRoutes baseline_;  // without its displaced routes
  std::size_t cables_sent_{};
  routing::BaselineRoutes::Columns displaced_sent_;
};

}  // namespace weft::view
