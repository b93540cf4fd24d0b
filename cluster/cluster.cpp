#include "cluster/cluster.hpp"

#include <algorithm>

#include "cluster/survey.hpp"
#include "fabric/draft.hpp"
#include "fabric/hosts.hpp"
#include "fabric/outline.hpp"

namespace weft::cluster {
namespace {

Node node_at(const End& end) {
  return {.info = end.node, .description = end.description, .given_name = end.given_name};
}

// Without rdma-ndd, adapters describe only their model. The daemon still knows its host's name.
std::string host_name_in(const HostRecord& host) {
  for (const PortRecord& port : host.ports) {
    if (std::string name = usable_host_name(node_at(port.near)); !name.empty()) return name;
  }
  const std::string name = usable_host_name({.description = host.name});
  return name.empty() ? fmt::format("host-{:06x}", raw(host.id) & 0xFF'FFFF) : name;
}

PortInfo info_at(const End& end) {
  return {
      .settings = {.prefix = end.prefix, .lids = end.lids, .sm_lid = end.sm_lid, .mtu = end.mtu},
      .state = end.state,
      .physical_state = end.physical_state,
      .mode = end.mode,
      .supported = end.supported,
      .enabled = end.enabled,
      .capabilities = {end.sm ? raw(Capability::is_sm) : 0},
      .mtu_capacity = end.mtu_capacity};
}

class Assembly {
 public:
  explicit Assembly(std::span<const AgedRecord> records) : survey_{records} {}

  Cluster run() {
    // The first word on a port stands: its own host's, then its neighbour's, then an old one.
    for_ports(survey_.current(), [&](const HostRecord& host, const PortRecord& port) {
      add_own_end(host, port, true);
    });
    for_ports(survey_.current(), [&](const HostRecord&, const PortRecord& port) {
      if (port.linked) add_end(*port.far, true);
    });
    for_ports(survey_.remembered(), [&](const HostRecord& host, const PortRecord& port) {
      add_own_end(host, port, false);
    });
    for (const bool linked : {true, false}) {
      for_ports(survey_.current(), [&](const HostRecord&, const PortRecord& port) {
        if (port.linked == linked) add_cable(port, state_of_cable_at(port));
      });
    }
    for_ports(survey_.remembered(), [&](const HostRecord&, const PortRecord& port) {
      add_cable(port, CableState::unseen);
    });
    cluster_.cabling = draft_.build();
    list_cables();
    list_hosts();
    list_ports();
    keep_what_has_a_link();
    return std::move(cluster_);
  }

 private:
  static void for_ports(const std::vector<const AgedRecord*>& records, const auto& visit) {
    for (const AgedRecord* record : records) {
      for (const PortRecord& port : record->host.ports) visit(record->host, port);
    }
  }

  // False if the records disagree on how many ports the node has.
  bool add_end(const End& end, bool is_current) {
    if (draft_.find(end.node.node_guid) == nullptr) {
      static_cast<Node&>(draft_.add(end.node)) = node_at(end);
    }
    Draft::DraftPort* port = draft_.find(end.key());
    if (port == nullptr || port->guid != Guid{}) return port != nullptr;
    port->guid = end.guid;
    if (!is_current) return true;
    port->info = info_at(end);
    if (end.sm) sms_[end.key()] = *end.sm;
    return true;
  }

  void add_own_end(const HostRecord& host, const PortRecord& port, bool is_current) {
    if (!add_end(port.near, is_current)) return;
    Draft::DraftNode& node = draft_[port.near.node.node_guid];
    if (is_host_adapter(node) && usable_host_name(node).empty()) {
      node.given_name = fmt::format("{} {}", host_name_in(host), port.adapter);
    }
    if (is_current) draft_[port.near.key()].gap = port.gap;
  }

  [[nodiscard]] CableState state_of_cable_at(const PortRecord& port) const {
    const PortRecord* other = port.far ? survey_.current_port(port.far->guid) : nullptr;
    if (port.lost || (other != nullptr && other->lost)) return CableState::lost;
    return port.linked ? CableState::up : CableState::unseen;
  }

  void add_cable(const PortRecord& port, CableState state) {
    if (!survey_.has_cable(port) || !add_end(port.near, false) || !add_end(*port.far, false))
      return;
    const PortKey near = port.near.key();
    const PortKey far = port.far->key();
    if (draft_[near].peer || draft_[far].peer) return;
    draft_.connect(near, far);
    states_[near] = states_[far] = state;
    if (state == CableState::up) return;
    // A port without a link still shows a width and a speed, and may show an old state.
    for (const PortKey end : {near, far}) {
      PortInfo& info = draft_[end].info;
      info.mode = {};
      if (state == CableState::lost) info.state = PortState::down;
    }
  }

  [[nodiscard]] const PortRecord* record_at(PortId port) const {
    return survey_.current_port(cluster_.cabling[port].guid);
  }

  [[nodiscard]] Cable cable_from(PortId first) const {
    const Fabric& cabling = cluster_.cabling;
    Cable cable{.ends = {first, cabling[first].peer}, .state = states_.at(cabling.key(first))};
    for (const PortId end : cable.ends) {
      const PortRecord* record = record_at(end);
      if (record != nullptr && record->lost && (!cable.lost || record->lost < cable.lost)) {
        cable.lost = record->lost;
      }
      if (cable.state != CableState::up) continue;
      if (record != nullptr && (cable.health.empty() || cable.health == "up")) {
        cable.health = record->health;
      }
      const auto sm = sms_.find(cabling.key(end));
      if (sm != sms_.end() && sm->second == SmState::master) cable.master = end;
      if (sm != sms_.end() && sm->second == SmState::standby) cable.standby = end;
    }
    return cable;
  }

  void list_cables() {
    const Fabric& cabling = cluster_.cabling;
    for (const NodeId node : sorted_by_name(cabling, cabling.adapters())) {
      for (const PortId port : cabling.cabled_ports(node)) {
        if (cluster_.cable_at(port) == nullptr) cluster_.cables.push_back(cable_from(port));
      }
    }
  }

  [[nodiscard]] bool is_record_of(const AgedRecord& record, const Host& host) const {
    return std::ranges::any_of(record.host.ports, [&](const PortRecord& port) {
      const auto node = cluster_.cabling.find_node(port.near.node.node_guid);
      return node && std::ranges::count(host.adapters, *node) > 0;
    });
  }

  // From what its neighbours see of a host that does not report.
  void judge_from_outside(const Host& host, Member& member) const {
    const std::vector<PortId> ports = cabled_ports(cluster_.cabling, host);
    std::size_t lost = 0;
    bool has_link = false;
    bool had_weftd = false;
    for (const PortId port : ports) {
      const CableState state = cluster_.cable_at(port)->state;
      lost += state == CableState::lost ? 1 : 0;
      const PortRecord* neighbour = record_at(cluster_.cabling[port].peer);
      if (state != CableState::up || neighbour == nullptr) continue;
      has_link = true;
      had_weftd = had_weftd || (neighbour->had_weftd && !survey_.is_forgotten(*neighbour));
      member.runs_sm = member.runs_sm || sms_.contains(cluster_.cabling.key(port));
      member.contact = std::max(member.contact, neighbour->contact);
    }
    if (!has_link) {
      member.state = lost > 1 && lost == ports.size() ? HostState::lost : HostState::unseen;
      return;
    }
    // One that answers has only not sent its record yet.
    const bool is_alive =
        member.contact == Contact::answers || (member.runs_sm && member.contact != Contact::silent);
    member.state = had_weftd && !is_alive ? HostState::stopped : HostState::no_weftd;
  }

  void list_hosts() {
    const Hosts hosts{cluster_.cabling};
    for (const Host& host : hosts.all()) {
      Member member{.name = name_of(cluster_.cabling, host), .adapters = host.adapters};
      for (const AgedRecord* record : survey_.current()) {
        if (!is_record_of(*record, host)) continue;
        member.age = record->age();
        member.runs_sm = true;
        member.is_local = member.is_local || record->local;
      }
      if (!member.age) judge_from_outside(host, member);
      for (const AgedRecord* record : survey_.remembered()) {
        if (!member.age && is_record_of(*record, host)) member.age = record->age();
      }
      cluster_.hosts.push_back(std::move(member));
    }
  }

  void list_ports() {
    const Fabric& cabling = cluster_.cabling;
    const auto note_port = [&](const HostRecord&, const PortRecord& port) {
      const auto id = cabling.find_port(port.near.key());
      if (!id) return;
      cluster_.devices.emplace(cabling[*id].node, port.adapter);
      cluster_.addresses.emplace(port.near.guid, port.addresses);
    };
    for_ports(survey_.current(), note_port);
    for_ports(survey_.remembered(), note_port);
    for_ports(survey_.current(), [&](const HostRecord&, const PortRecord& port) {
      const auto id = cabling.find_port(port.near.key());
      if (!id) return;
      (port.switched ? cluster_.switched : cluster_.reporting).push_back(*id);
      // The loss of a cable says more than its ports can, and a spare port has no problem.
      const Cable* cable = cluster_.cable_at(*id);
      if (cable != nullptr ? cable->state == CableState::lost
                           : port.far || survey_.is_forgotten(port)) {
        return;
      }
      cluster_.problems.insert(cluster_.problems.end(), port.problems.begin(), port.problems.end());
    });
  }

  void keep_what_has_a_link() {
    const Fabric& cabling = cluster_.cabling;
    for (const Cable& cable : cluster_.cables) {
      if (cable.state != CableState::up) draft_.disconnect(cabling.key(cable.ends[0]));
    }
    // A port keeps its LID when its link goes, but that is then in no subnet.
    for (const PortId port : cabling.end_ports()) {
      Draft::DraftPort& end = draft_[cabling.key(port)];
      if (!end.peer) end.info.settings.lids = {};
    }
    for (const Member& host : cluster_.hosts) {
      if (host.state != HostState::lost && host.state != HostState::unseen) continue;
      for (const NodeId node : host.adapters) draft_.remove(cabling[node].guid());
    }
    cluster_.fabric = draft_.build();
  }

  Survey survey_;
  Draft draft_;
  std::map<PortKey, CableState> states_;
  std::map<PortKey, SmState> sms_;
  Cluster cluster_;
};

}  // namespace

const Cable* Cluster::cable_at(PortId port) const {
  const auto found = std::ranges::find_if(
      cables, [&](const Cable& cable) { return cable.ends[0] == port || cable.ends[1] == port; });
  return found == cables.end() ? nullptr : &*found;
}

const Member* Cluster::host_of(PortId port) const {
  const auto found = std::ranges::find_if(hosts, [&](const Member& host) {
    return std::ranges::count(host.adapters, cabling[port].node) > 0;
  });
  return found == hosts.end() ? nullptr : &*found;
}

std::string Cluster::device_of(PortId port) const {
  const auto found = devices.find(cabling[port].node);
  return found == devices.end() ? "" : found->second;
}

Cluster assemble(std::span<const AgedRecord> records) { return Assembly{records}.run(); }

std::string to_string(HostState state) {
  return std::array{"up", "no-weftd", "stopped", "lost", "unseen"}.at(raw(state));
}

std::string to_string(CableState state) {
  return std::array{"up", "lost", "unseen"}.at(raw(state));
}

}  // namespace weft::cluster
