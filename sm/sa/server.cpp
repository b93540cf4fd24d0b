#include "sm/sa/server.hpp"

#include <utility>

#include "sm/sa/device_records.hpp"
#include "sm/sa/limits.hpp"
#include "sm/sa/path_records.hpp"

namespace weft::sa {
namespace {

bool has_same_ports_and_partitions(const Snapshot& a, const Snapshot& b) {
  return a.config == b.config && a.fabric == b.fabric && a.addresses == b.addresses &&
         a.memberships == b.memberships;
}

// The end ports that have a LID in one subnet and none in the other.
std::vector<PortId> ports_only_in(const SubnetView& one, const SubnetView& other) {
  std::vector<PortId> ports;
  for (const PortId port : one.fabric().end_ports()) {
    if (one.lids(port).base != no_lid && other.port_of(one.fabric()[port].guid) == no_port) {
      ports.push_back(port);
    }
  }
  return ports;
}

}  // namespace

Server::Server(mad::Transport& transport, mad::Window& window, Hooks hooks,
               InheritedMembers inheritance)
    : hooks_{std::move(hooks)},
      aliases_{std::move(inheritance.aliases),
               {.changed = [this] { on_change(); },
                .removed =
                    [this](Guid port, Guid alias) {
                      groups_.forget(port, alias);
                      services_.forget(port, alias);
                    }}},
      groups_{MlidTable{std::move(inheritance.mlids), inheritance.busy},
              {.changed = [this] { on_change(); },
               .created_or_deleted =
                   [this](const Group& group, SaTrap trap) {
                     subscriptions_.announce_group(*subnet_, trap, group.mgid, group.key);
                   },
               .must_rejoin = hooks_.rejoin,
               .report = hooks_.report,
               .membership_changed = hooks_.registered}},
      refused_joins_{window.executor(), hooks_.report},
      services_{window.executor(), aliases_, hooks_.registered},
      subscriptions_{window, statistics_, hooks_.registered},
      scheduler_{transport, window.executor(), operations(), hooks_.read_blocks, statistics_},
      burst_{window.executor()},
      inherited_{std::move(inheritance.registrations)} {}

// Planning between the requests of a burst would delay their replies, and be done many times.
void Server::on_change(Duration waited) {
  constexpr Duration step = 1ms;
  if (statistics_.queued < limits::burst || waited >= limits::burst_wait) {
    burst_.cancel();
    hooks_.changed();
  } else if (!burst_.is_set()) {
    burst_.set(step, [this, waited = waited + step] { on_change(waited); });
  }
}

std::vector<Operation> Server::operations() {
  using namespace mad;
  using R = const sa::Request&;
  const auto get = Method::get;
  return {
      {path_record::layout, get,
       [this](R request) {
         ++statistics_.path_queries;
         return find_paths(request, aliases_, groups_);
       }},
      {multipath_record::layout, Method::get_multi,
       [this](R r) { return find_multipaths(r, aliases_); }},
      {member_record::layout, Method::set, [this](R r) { return mc_members_.join(r); }},
      {member_record::layout, Method::remove, [this](R r) { return mc_members_.leave(r); }},
      {member_record::layout, get, [this](R r) { return mc_members_.find(r); }},
      {sa_class_info::layout, get, class_port_info},
      {node_record::layout, get, find_nodes},
      {port_record::layout, get, find_ports},
      {switch_record::layout, get, find_switches},
      {link_record::layout, get, find_links},
      {sm_record::layout, get, find_sm_infos},
      {lft_record::layout, get, find_lft_blocks},
      {mft_record::layout, get,
       [this](R r) { return find_mft_blocks(r, groups_.mlids().highest()); }},
      {pkey_record::layout, get, find_pkey_blocks},
      {sl_to_vl_record::layout, get, find_sl_to_vl_tables},
      {arbitration_record::layout, get, find_vl_arbitration_blocks},
      {guid_record::layout, get, [this](R r) { return aliases_.find(r); }},
      {guid_record::layout, Method::set, [this](R r) { return aliases_.change(r); }},
      {guid_record::layout, Method::remove, [this](R r) { return aliases_.change(r); }},
      {service_record::layout, get, [this](R r) { return services_.find(r); }},
      {service_record::layout, Method::set, [this](R r) { return services_.set(r); }},
      {service_record::layout, Method::remove, [this](R r) { return services_.remove(r); }},
      {inform_info::layout, Method::set, [this](R r) { return subscriptions_.set(r); }},
      {inform_record::layout, get, [this](R r) { return subscriptions_.find(r); }},
  };
}

void Server::answer_from(std::shared_ptr<const Snapshot> snapshot) {
  subnet_ = std::make_shared<const SubnetView>(std::move(snapshot), subnet_.get());
  scheduler_.set_subnet(subnet_);
  for (const Guid guid : std::exchange(unannounced_, {})) {
    const PortId port = subnet_->port_of(guid);
    if (port != no_port) subscriptions_.announce_port(*subnet_, SaTrap::gid_in_service, port);
  }
}

void Server::republish(const std::function<std::shared_ptr<const Snapshot>()>& make) {
  subnet_.reset();
  scheduler_.set_subnet(nullptr);
  answer_from(make());
}

void Server::publish(std::shared_ptr<const Snapshot> snapshot) {
  const auto before = subnet_;
  answer_from(std::move(snapshot));
  if (before && has_same_ports_and_partitions(before->snapshot(), subnet_->snapshot())) return;
  if (before) report_port_changes(*before);
  aliases_.reconcile(*subnet_);
  groups_.reconcile(*subnet_);
  if (!inherited_.empty()) restore_inherited();
}

// Subscribers talk to a new port at once. So a port that is not Active yet is announced with the
// next snapshot, which ends the round that brings it up.
void Server::report_port_changes(const SubnetView& before) {
  const std::vector<PortId> gone = ports_only_in(before, *subnet_);
  for (const PortId port : gone) subscriptions_.forget(before.fabric()[port].guid);
  for (const PortId port : gone) {
    const Guid guid = before.fabric()[port].guid;
    groups_.forget(guid);
    services_.forget(guid);
    refused_joins_.forget(guid);
    subscriptions_.announce_port(before, SaTrap::gid_out_of_service, port);
  }
  for (const PortId id : ports_only_in(*subnet_, before)) {
    const Port& port = subnet_->fabric()[id];
    if (port.info.state == PortState::active) {
      subscriptions_.announce_port(*subnet_, SaTrap::gid_in_service, id);
    } else {
      unannounced_.push_back(port.guid);
    }
  }
}

void Server::on_trap(const Block& notice, Lid source) {
  if (!subnet_) return;
  const PortId port = source == no_lid ? subnet_->fabric().origin() : subnet_->port_at(source);
  if (port != no_port) subscriptions_.forward_trap(*subnet_, notice, port);
}

std::map<Gid, Lid> Server::mlids() const {
  std::map<Gid, Lid> mlids = groups_.mlids().inherited();
  for (const auto& [mgid, group] : groups_.all()) mlids[mgid] = group.mlid;
  return mlids;
}

std::vector<PathView> Server::paths(Guid from, Guid to) const {
  if (!subnet_) return {};
  return paths_between(*subnet_, aliases_.resolve(*subnet_, from), aliases_.resolve(*subnet_, to));
}

Statistics Server::statistics() const {
  Statistics statistics = statistics_;
  statistics.groups = groups_.all().size();
  statistics.mlids_used = groups_.mlids().used();
  statistics.mlid_capacity = subnet_ ? subnet_->mlid_capacity() : 0;
  statistics.services = services_.count();
  statistics.subscriptions = subscriptions_.count();
  return statistics;
}

void ask_for_mlids(mad::Batch& batch, Lid master, std::uint8_t sl,
                   std::function<void(std::map<Gid, Lid>)> done) {
  namespace member = mad::member_record;
  const mad::Request request = mad::sa_query(master, sl, Method::get_table, Record{member::layout});
  batch.ask(request, [done = std::move(done)](const mad::Reply& reply) {
    std::map<Gid, Lid> mlids;
    for (const Record& record :
         mad::sa_records(member::layout, reply.ok() ? reply.bytes : mad::Bytes{})) {
      const auto mgid = record.get<Gid>(member::mgid);
      const auto mlid = record.get<Lid>(member::mlid);
      if (mgid.is_multicast() && is_multicast(mlid)) mlids[mgid] = mlid;
    }
    done(std::move(mlids));
  });
}

}  // namespace weft::sa
