#include "tests/campaign/invariants.hpp"

#include <algorithm>

#include "tests/campaign/device_faults.hpp"
#include "tests/sim/checks.hpp"
#include "tests/sim/forwarding.hpp"

namespace weft::campaign {
namespace {

// The end ports that a packet from this one could get to, itself included.
std::set<const sim::Port*> piece_around(const sim::Port& start, bool sound_links_only = false) {
  std::set<const sim::Port*> found;
  std::vector<const sim::Port*> to_visit{&start};
  while (!to_visit.empty()) {
    const sim::Port* port = to_visit.back();
    to_visit.pop_back();
    const bool on_switch = port->device->is_switch();
    if (!found.insert(on_switch ? port->device->ports.data() : port).second) continue;
    for (const sim::Port& exit : port->device->ports) {
      if ((!on_switch && &exit != port) || !exit.link_is_up()) continue;
      if (!sound_links_only || (is_sound(exit) && is_sound(*exit.peer))) {
        to_visit.push_back(exit.peer);
      }
    }
  }
  return found;
}

std::string why_not_one_master(const std::set<const sim::Port*>& piece, const scenario::Sm& sm,
                               const std::deque<scenario::Sm>& sms) {
  const auto masters = std::ranges::count_if(sms, [&](const scenario::Sm& other) {
    return piece.contains(&other.port) && other.is(SmState::master);
  });
  return masters == 1 ? ""
                      : fmt::format("the subnet of {} has {} masters", sm.port.name(), masters);
}

std::string why_not_served(const std::set<const sim::Port*>& piece,
                           const std::deque<sim::Host>& hosts) {
  std::vector<const sim::Host*> members;
  for (const sim::Host& host : hosts) {
    if (!piece.contains(&host.port())) continue;
    if (!host.has_joined_all()) return host.port().name() + " has not joined its groups";
    members.push_back(&host);
  }
  for (const sim::Host* sender : members) {
    auto copies = sim::flood(sender->port(), sender->groups().at(sim::broadcast_group()).mlid);
    for (const sim::Host* host : members) {
      // Two limited members do not hear each other.
      const bool hears = host != sender && sim::reach(sender->port(), host->port());
      if (copies[&host->port()] == (hears ? 1 : 0)) continue;
      return fmt::format("{} hears a broadcast {} times", host->port().name(),
                         copies[&host->port()]);
    }
  }
  return {};
}

}  // namespace

void InvariantChecker::on_write(const sim::Write& write) {
  if (write.port == nullptr) return;
  check_lid(write.device->is_switch() ? write.device->ports[0] : *write.port, write.when);
  if (!is_open_ && !write.device->is_switch()) check_keys(*write.port, *write.sender);
}

void InvariantChecker::on_power_off(const sim::Device& device) {
  for (const sim::Port& port : device.ports) last_lids_.erase(&port);
}

// The one good cause is that, during a split, another master gave the same LID to another port.
// A LID that has never been in service may change freely.
void InvariantChecker::check_lid(const sim::Port& port, Time now) {
  if (port.lid() == no_lid) return;
  const Lid before = last_lids_[&port];
  const bool in_service = std::ranges::any_of(port.device->ports, &sim::Port::sends_data);
  if (in_service || before != no_lid) last_lids_[&port] = port.lid();
  if (before != no_lid && before != port.lid() && ever_held_by_[before].size() == 1 &&
      !follows_a_lease(port, before, now)) {
    failures_ +=
        fmt::format("{} moved from LID {} to {} without cause\n", port.name(), before, port.lid());
  }
  on_claim(port, port.settings.lids);
}

void InvariantChecker::on_leases(const std::map<Guid, LidRange>& leases, Time now) {
  for (const auto& [guid, lids] : leases) {
    for (unsigned offset = 0; offset < lids.size(); ++offset) {
      leased_since_[lids.base + offset].try_emplace(guid, now);
    }
  }
}

// A port that is out of service yields to an earlier master's lease, though that was never written.
bool InvariantChecker::follows_a_lease(const sim::Port& port, Lid before, Time now) const {
  const bool is_in_use = port.number == 0
                             ? std::ranges::any_of(port.device->ports, &sim::Port::sends_data)
                             : port.state >= PortState::armed;
  const auto old = leased_since_.find(before);
  if (is_in_use || old == leased_since_.end()) return false;
  if (old->second.size() > 1) return true;
  const auto own = leased_since_.find(port.lid());
  if (own == leased_since_.end()) return false;
  const auto since = own->second.find(port.guid);
  return since != own->second.end() && now - since->second > 100ms;
}

void InvariantChecker::on_claim(const sim::Port& port, LidRange lids) {
  for (unsigned offset = 0; offset < lids.size(); ++offset) {
    ever_held_by_[lids.base + offset].insert(&port);
  }
}

// A key that an Active port already had is no fault of this write's.
void InvariantChecker::check_keys(const sim::Port& port, const sim::Port& sender) {
  const std::vector<PKey> before = std::exchange(
      keys_in_use_[&port], port.state == PortState::active ? port.pkeys : std::vector<PKey>{});
  for (const PKey key : keys_in_use_[&port]) {
    if (!is_valid(key) || std::ranges::count(before, key) > 0) continue;
    const unsigned level = is_full_member(key) ? full_member : limited_member;
    const bool allowed =
        partition_of(key) == default_partition
            ? level == limited_member || sm_ports_.contains(&port)
            : level <= *orders_.levels(orders_.index_of(sender), partition_of(key), port).rbegin();
    if (!allowed) failures_ += fmt::format("access is widened: {} gets {}\n", port.name(), key);
  }
}

InvariantChecker::Rights InvariantChecker::rights_of(sim::Port& host, const sim::Port& master,
                                                     bool withholds) const {
  // A standby may be a full member of the default partition, but need not be.
  Rights rights{&host,
                {{default_partition,
                  {is_open_ || sm_ports_.contains(&host) ? full_member : limited_member,
                   is_open_ || &host == &master ? full_member : limited_member}}}};
  for (const PKey key : {storage_key, tenant_key}) {
    rights.levels[key] = {
        *orders_.levels(std::nullopt, key, host).rbegin(),
        withholds ? no_member : *orders_.levels(orders_.index_of(master), key, host).begin()};
  }
  return rights;
}

std::string InvariantChecker::wrong_pair(const Rights& from, const Rights& to, bool has_path) {
  const auto can_talk = [](unsigned a, unsigned b) {
    return a + b >= limited_member + full_member;
  };
  for (const auto& [partition, own] : from.levels) {
    const auto [most, least] = to.levels.at(partition);
    const sim::Trace path = sim::reach(*from.port, *to.port, partition);
    if (path && !can_talk(own.first, most)) {
      return fmt::format("a partition is open: {} reaches {} in {}", from.port->name(),
                         to.port->name(), partition);
    }
    if (!path && has_path && can_talk(own.second, least)) {
      return fmt::format("{} has a path through sound devices to {}, but a packet in {} {}",
                         from.port->name(), to.port->name(), partition, path.explain());
    }
  }
  return {};
}

std::string InvariantChecker::why_not_as_ordered(const scenario::Sm& master,
                                                 const std::deque<scenario::Sm>& sms,
                                                 const std::vector<sim::Port*>& hosts) const {
  const auto piece = piece_around(master.port);
  const auto served = piece_around(master.port, true);
  const std::size_t index = orders_.index_of(master.port);
  std::size_t partners = 0;
  for (std::size_t sm = 0; sm < sms.size(); ++sm) {
    if (!sms[sm].is_running() || !served.contains(&sms[sm].port)) continue;
    // While devices are faulty only hosts are owed routes, and later why_not_up() checks the rest.
    sim::Port& port = sms[sm].port;
    const bool are_apart = sm != index && (port.number == 0 || master.port.number == 0) &&
                           !(sim::reach(port, master.port) && sim::reach(master.port, port));
    if (are_apart) continue;
    if (auto why = orders_.why_other_state(index, sm); !why.empty()) return why;
    ++partners;
  }
  // A master that has missed an edit may withhold its partitions until it reaches an SM that knows.
  const bool withholds = master.manager->withholds_partitions() && partners < sms.size() &&
                         orders_.has_changed_access();
  std::vector<Rights> rights;
  for (sim::Port* host : hosts) {
    rights.push_back(rights_of(*host, master.port, withholds));
    if (withholds || !served.contains(host) || host->state != PortState::active) continue;
    if (auto why = orders_.why_other_keys(index, *host); !why.empty()) return why;
  }
  for (const Rights& from : rights) {
    if (!piece.contains(from.port)) continue;
    const auto sound_piece = piece_around(*from.port, true);
    for (const Rights& to : rights) {
      if (&to == &from) continue;
      if (auto why = wrong_pair(from, to, sound_piece.contains(to.port)); !why.empty()) return why;
    }
  }
  return {};
}

std::string InvariantChecker::why_not_contained(sim::Network& network,
                                                std::deque<scenario::Sm>& sms) const {
  for (const scenario::Sm& sm : sms) {
    const auto piece = piece_around(sm.port);
    if (!sm.is_running() || (piece.size() == 1 && !sm.port.device->is_switch())) continue;
    if (auto why = why_not_one_master(piece, sm, sms); !why.empty()) return why;
    if (!sm.is(SmState::master)) continue;
    if (auto why = why_not_as_ordered(sm, sms, network.host_ports()); !why.empty()) return why;
  }
  return {};
}

std::string why_not_recovered(sim::Network& network, std::deque<scenario::Sm>& sms,
                              const std::deque<sim::Host>& hosts) {
  for (scenario::Sm& sm : sms) {
    const auto piece = piece_around(sm.port);
    if (!sm.is_running() || (piece.size() == 1 && !sm.port.device->is_switch())) continue;
    if (auto why = why_not_one_master(piece, sm, sms); !why.empty()) return why;
    if (!sm.is(SmState::master)) continue;
    if (auto why = sim::why_not_up(network, sm.port); !why.empty()) return why;
    if (auto why = why_not_served(piece, hosts); !why.empty()) return why;
  }
  return {};
}

}  // namespace weft::campaign
