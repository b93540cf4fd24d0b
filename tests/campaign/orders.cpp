#include "tests/campaign/orders.hpp"

#include <algorithm>

#include "tests/sim/forwarding.hpp"

namespace weft::campaign {
namespace {

bool enters(const sim::Port& port, const sim::Port& place) {
  return place.number == 0 ? port.device == place.device : &port == &place || port.peer == &place;
}

// Whether the hosts would all stay connected without these places.
bool can_spare(const std::vector<const sim::Port*>& places, const std::vector<sim::Port*>& hosts) {
  std::set<const sim::Device*> found{hosts.front()->device};
  std::vector<const sim::Device*> to_visit{found.begin(), found.end()};
  while (!to_visit.empty()) {
    const sim::Device* device = to_visit.back();
    to_visit.pop_back();
    for (const sim::Port& exit : device->ports) {
      const auto is_in = [&](const sim::Port* place) { return enters(*exit.peer, *place); };
      if (exit.peer == nullptr || std::ranges::any_of(places, is_in)) continue;
      if (found.insert(exit.peer->device).second) to_visit.push_back(exit.peer->device);
    }
  }
  return std::ranges::all_of(hosts, [&](auto* host) { return found.contains(host->device); });
}

}  // namespace

Level level_of(const sim::Port& port, PKey partition) {
  if (std::ranges::count(port.pkeys, as_full_member(partition)) > 0) return full_member;
  return std::ranges::count(port.pkeys, partition) > 0 ? limited_member : no_member;
}

Orders::Orders(sim::Network& network, const std::deque<scenario::Sm>& sms, File first)
    : ledger{network, sms}, files{std::move(first)}, hosts{network.host_ports()}, sms_{sms} {
  Ledger::Subjects start{{existence(storage_key), {1}}, {existence(tenant_key), {0}}};
  for (const sim::Port* host : hosts) {
    for (const PKey key : {storage_key, tenant_key}) start[membership(key, *host)] = {as_in_file};
  }
  for (const sim::Device& device : network.devices()) {
    if (!device.is_switch()) continue;
    bool has_hosts = false;
    for (const sim::Port& port : device.ports) {
      if (port.peer == nullptr) continue;
      has_hosts |= !port.peer->device->is_switch();
      if (port.peer->device->is_switch() && port.peer->device->index > device.index) {
        places.push_back(&port);
      }
    }
    if (!has_hosts) places.push_back(device.ports.data());
  }
  for (const sim::Port* place : places) start[drain(*place)] = {0};
  ledger.declare(start);
  // Each SM that starts alone puts the first file in force by itself.
  ledger.abandon(ledger.begin(0, {{policy(), {0}}}));
}

std::string Orders::existence(PKey partition) { return to_string(partition); }

std::string Orders::membership(PKey partition, const sim::Port& host) {
  return fmt::format("{} {}", partition, host.guid);
}

std::string Orders::drain(const sim::Port& place) { return place.name(); }

std::size_t Orders::index_of(const sim::Port& sm_port) const {
  return std::ranges::find_if(sms_, [&](const scenario::Sm& sm) { return &sm.port == &sm_port; }) -
         sms_.begin();
}

Ledger::Values Orders::levels_in_file(std::optional<std::size_t> sm, PKey partition,
                                      const sim::Port& host) const {
  if (partition != storage_key) return {no_member};
  Ledger::Values found;
  for (const unsigned version : ledger.possible(sm, policy())) {
    found.insert(files[version].contains(&host) ? files[version].at(&host) : no_member);
  }
  return found;
}

Ledger::Values Orders::levels(std::optional<std::size_t> sm, PKey partition,
                              const sim::Port& host) const {
  const Ledger::Values exists = ledger.possible(sm, existence(partition));
  if (!exists.contains(1)) return {no_member};
  Ledger::Values found = ledger.possible(sm, membership(partition, host));
  if (found.erase(as_in_file) > 0) found.merge(levels_in_file(sm, partition, host));
  if (exists.contains(0)) found.insert(no_member);
  return found;
}

bool Orders::has_changed_access() const {
  return std::ranges::any_of(hosts, [&](const sim::Port* host) {
    return levels({}, storage_key, *host).size() + levels({}, tenant_key, *host).size() > 2;
  });
}

std::string Orders::why_other_keys(std::size_t master, const sim::Port& host) const {
  constexpr std::array words{"no member", "a limited member", "a full member"};
  for (const PKey partition : {storage_key, tenant_key}) {
    const Level level = level_of(host, partition);
    const Ledger::Values owed = levels(master, partition, host);
    if (owed.contains(level)) continue;
    return fmt::format("{}: {} is {} of {}",
                       level > *owed.rbegin() ? "a partition is open" : "a membership is lost",
                       host.name(), words.at(level), partition);
  }
  return {};
}

std::string Orders::why_other_state(std::size_t master, std::size_t sm) const {
  const sm::StoredState& disk = sms_[sm].disk;
  for (const sim::Port* place : places) {
    const bool is_stored =
        disk.drained.contains({place->device->info.node_guid, PortNumber{place->number}});
    if (ledger.possible(sm, drain(*place)).contains(is_stored ? 1 : 0)) continue;
    return fmt::format("{} of {} is lost on {}", is_stored ? "an undrain" : "a drain",
                       place->name(), sms_[sm].port.name());
  }
  const sm::StoredState& masters = sms_[master].disk;
  const bool shares_access =
      !sms_[sm].config.keys.secret.empty() || sms_[sm].config.keys.m_key == 0;
  const bool is_same = disk.drained == masters.drained &&
                       (!shares_access || (disk.partition_edits == masters.partition_edits &&
                                           disk.partitions.digest == masters.partitions.digest));
  return is_same ? "" : sms_[sm].port.name() + " has stored another state than its master";
}

std::string Orders::why_not_drained(std::size_t master) const {
  std::vector<const sim::Port*> perhaps;
  std::vector<const sim::Port*> surely;
  for (const sim::Port* place : places) {
    const Ledger::Values drained = ledger.possible(master, drain(*place));
    if (drained.contains(1)) perhaps.push_back(place);
    if (!drained.contains(0)) surely.push_back(place);
  }
  // Drains that were made apart, or while other cables were out, may leave no way around.
  if (surely.empty() || !can_spare(perhaps, hosts)) return {};
  std::string why;
  for (sim::Port* from : hosts) {
    for (const sim::Port* to : hosts) {
      sim::trace(*from, {.destination = to->lid()}, [&](const sim::Port& port) {
        for (const sim::Port* place : surely) {
          if (!enters(port, *place)) continue;
          why = fmt::format("traffic from {} to {} crosses the drained {}", from->name(),
                            to->name(), place->name());
        }
      });
    }
  }
  return why;
}

}  // namespace weft::campaign
