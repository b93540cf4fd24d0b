// The subnet administrator (SA), which answers the hosts' queries and keeps their multicast groups,
// services and subscriptions. A Server exists for as long as its SM is the master.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "sm/sa/mc_member_records.hpp"
#include "sm/sa/request_scheduler.hpp"
#include "sm/sa/service_records.hpp"
#include "sm/sa/subscriptions.hpp"

namespace weft::sa {

// What an earlier master handed out, and hosts still use.
struct InheritedMembers {
  Aliases aliases;
  std::map<Gid, Lid> mlids;           // a group that is created again gets this MLID
  std::vector<Lid> busy;              // MLIDs found in the MFTs, which no other group gets for now
  RegistrationsByPort registrations;  // taken up with the first snapshot
};

struct Hooks {
  EventSink report = [](const Finding&) {};
  // members() or aliases() has changed. This may be called often, so the manager batches them.
  Task changed = [] {};
  // Asks the manager to read table blocks that a query needs, and that are not in the cache.
  RequestScheduler::BlockReader read_blocks;
  // A reload has changed the MTU or another parameter of one of this port's groups. The port learns
  // of that only by joining again, which ClientReregister makes it do.
  std::function<void(Guid port)> rejoin = [](Guid) {};
  // registrations_of() this port may have changed.
  std::function<void(Guid port)> registered = [](Guid) {};
};

class Server {
 public:
  Server(mad::Transport& transport, mad::Window& window, Hooks hooks, InheritedMembers inheritance);

  // Requests wait for the first snapshot. Ports that came or went since the last one are reported
  // to subscribers, and those that went lose their memberships.
  void publish(std::shared_ptr<const Snapshot> snapshot);
  // For a snapshot that differs from the last only in what the ports show. The last one is dropped
  // before `make` runs, so that the two fabrics need not be in memory together.
  void republish(const std::function<std::shared_ptr<const Snapshot>()>& make);

  // Queues a MAD of the SA class. It is served in turn with other ports' requests.
  void on_request(const mad::Packet& packet) { scheduler_.enqueue(packet); }
  // Forwards a trap's Notice to the subscribers.
  void on_trap(const Block& notice, Lid source);
  // The port's link has bounced, so its host has forgotten its memberships and will join again.
  void forget(Guid port) { groups_.forget(port); }
  // Hosts have had time to join again, so the inherited MLIDs are free.
  void end_inheritance() { groups_.end_inheritance(); }

  [[nodiscard]] GroupMembers members() const { return groups_.mlids().members(); }
  [[nodiscard]] const Aliases& aliases() const { return aliases_.all(); }
  [[nodiscard]] std::map<Gid, Lid> mlids() const;
  [[nodiscard]] const std::map<Gid, Group>& groups() const { return groups_.all(); }
  // The PathRecords that `from` would get for `to`: one for each partition that they share and each
  // LID of the destination. Both are port GUIDs or alias GUIDs.
  [[nodiscard]] std::vector<PathView> paths(Guid from, Guid to) const;
  // The latest comes first. An entry goes when its port does join that group.
  [[nodiscard]] std::vector<RefusedJoin> refused_joins() const { return refused_joins_.all(); }
  [[nodiscard]] Statistics statistics() const;
  [[nodiscard]] Registrations registrations_of(Guid port) const;

 private:
  std::vector<Operation> operations();
  void answer_from(std::shared_ptr<const Snapshot> snapshot);
  void report_port_changes(const SubnetView& before);
  void on_change(Duration waited = {});
  void restore_inherited();
  void restore(const SharedMembership& shared);

  Hooks hooks_;
  Statistics statistics_;
  std::shared_ptr<const SubnetView> subnet_;
  AliasGuids aliases_;
  MulticastGroups groups_;
  RefusedJoinLog refused_joins_;
  McMemberRecords mc_members_{groups_, aliases_, refused_joins_, statistics_};
  ServiceRecords services_;
  Subscriptions subscriptions_;
  RequestScheduler scheduler_;
  std::vector<Guid> unannounced_;  // new ports that were not yet Active
  Alarm burst_;
  RegistrationsByPort inherited_;
};

// A standby asks the master's SA for the MLID of each group. With no answer, the map is empty.
void ask_for_mlids(mad::Batch& batch, Lid master, std::uint8_t sl,
                   std::function<void(std::map<Gid, Lid>)> done);

}  // namespace weft::sa
