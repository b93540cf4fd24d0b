#include "tools/ipoib/address_plan.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <tuple>

#include <boost/crc.hpp>

#include "base/text.hpp"
#include "fabric/hosts.hpp"
#include "tools/cli/options.hpp"
#include "tools/ipoib/setup.hpp"

namespace weft::ipoib {
namespace {

constexpr std::uint32_t addresses_per_cable = 4;

// A host or a cable that wants one of a pool's slots.
struct Applicant {
  std::string key;                       // what it is known by on every host
  std::optional<std::uint64_t> held;     // the slot that it is set up with
  std::optional<std::uint64_t> half;     // the slot that only one end of a cable is set up with
  std::optional<std::uint64_t> natural;  // the slot that follows from the hosts' names
};

// Those that hold a slot keep it. The others then take their natural one, or else the next free one
// after a hash of their key. So setting up a part of a plan does not change the rest of it.
std::vector<std::uint32_t> share_out(const std::vector<Applicant>& applicants,
                                     std::uint64_t slots) {
  std::multimap<std::string_view, std::size_t> waiting;
  for (std::size_t i = 0; i < applicants.size(); ++i) waiting.emplace(applicants[i].key, i);
  std::vector<std::uint32_t> given(applicants.size());
  std::set<std::uint64_t> taken;
  for (const auto wish : {&Applicant::held, &Applicant::half, &Applicant::natural}) {
    std::erase_if(waiting, [&](const auto& entry) {
      const std::optional<std::uint64_t>& slot = applicants[entry.second].*wish;
      if (!slot || !taken.insert(*slot % slots).second) return false;
      given[entry.second] = static_cast<std::uint32_t>(*slot % slots);
      return true;
    });
  }
  for (const auto& [key, index] : waiting) {
    boost::crc_32_type hash;
    hash.process_bytes(key.data(), key.size());
    std::uint64_t slot = hash.checksum() % slots;
    while (!taken.insert(slot).second) slot = (slot + 1) % slots;
    given[index] = static_cast<std::uint32_t>(slot);
  }
  return given;
}

// 3 for "pve3" and "node03-ib".
std::optional<std::uint64_t> number_in_name(std::string_view name) {
  constexpr std::string_view digits = "0123456789";
  constexpr std::size_t most_digits = 9;
  name = name.substr(0, name.find('.'));
  name = name.substr(0, name.find_last_of(digits) + 1);
  name.remove_prefix(name.find_last_not_of(digits) + 1);
  if (name.empty() || name.size() > most_digits) return std::nullopt;
  return std::stoul(std::string{name});
}

// The first of a port's addresses that is one of the `count` from `first`, counted from there.
std::optional<std::uint64_t> offset_in_use(const AddressesInUse& in_use, Guid port,
                                           std::uint32_t first, std::uint64_t count) {
  const auto found = in_use.find(port);
  if (found == in_use.end()) return std::nullopt;
  for (const std::uint32_t address : found->second) {
    if (address - first < count) return address - first;
  }
  return std::nullopt;
}

class AddressPlanner {
 public:
  AddressPlanner(const Fabric& fabric, Ipv4Network network, const AddressesInUse& in_use)
      : fabric_{fabric}, hosts_{fabric}, in_use_{in_use} {
    plan_.network = network;
    plan_.host_network = {network.base, std::max(network.length + 2, 24U)};
  }

  AddressPlan make() {
    std::vector<PortId> cables = fabric_.cables();
    std::erase_if(cables, [&](PortId end) {
      const Host *near = host_at(end), *far = host_at(fabric_[end].peer);
      return near == nullptr || far == nullptr || near == far;
    });
    if (cables.empty()) {
      throw Error{{"no-cluster", "this fabric", "has no cable that joins two hosts",
                   "Hosts on a switch share one IP network: see `weft ipoib setup --help`."}};
    }
    for (const PortId end : cables) {
      for (const PortId port : {end, fabric_[end].peer}) index_of_[host_at(port)];
    }
    if (index_of_.size() > host_slots() || cables.size() > cable_slots()) {
      refuse_usage(to_string(plan_.network),
                   fmt::format("has room for {} hosts and {} cables, but there are {} and {}",
                               host_slots(), cable_slots(), index_of_.size(), cables.size()),
                   "Give a larger network, such as 10.10.0.0/16.");
    }
    address_hosts();
    address_cables(cables);
    return std::move(plan_);
  }

 private:
  [[nodiscard]] const Host* host_at(PortId port) const { return hosts_.of(fabric_[port].node); }
  // The first and the last address of the hosts' network are left out.
  [[nodiscard]] std::uint32_t first_host() const { return plan_.network.base + 1; }
  [[nodiscard]] std::uint64_t host_slots() const { return plan_.host_network.size() - 2; }
  [[nodiscard]] std::uint32_t first_cable() const {
    return plan_.network.base + static_cast<std::uint32_t>(plan_.host_network.size());
  }
  [[nodiscard]] std::uint64_t cable_slots() const {
    return (plan_.network.size() - plan_.host_network.size()) / addresses_per_cable;
  }

  void address_hosts() {
    std::vector<Applicant> applicants;
    for (auto& [host, index] : index_of_) {
      index = applicants.size();
      Applicant& applicant = applicants.emplace_back(Applicant{lower_case(host->name)});
      if (host->name.empty() || host->has_twin) {
        applicant.key += to_string(fabric_[host->adapters.front()].guid());
      }
      if (const auto number = number_in_name(host->name)) {
        applicant.natural = *number + host_slots() - 1;
      }
      for (const PortId port : cabled_ports(fabric_, *host)) {
        const auto held = offset_in_use(in_use_, fabric_[port].guid, first_host(), host_slots());
        if (held) applicant.held = held;
      }
    }
    const std::vector<std::uint32_t> slots = share_out(applicants, host_slots());
    for (const auto& [host, index] : index_of_) {
      plan_.hosts.push_back({name_of(fabric_, *host), first_host() + slots[index]});
    }
  }

  [[nodiscard]] std::optional<std::uint64_t> slot_in_use(const AddressPlan::End& end) const {
    const auto offset = offset_in_use(in_use_, fabric_[end.port].guid, first_cable(),
                                      cable_slots() * addresses_per_cable);
    return offset ? std::optional{*offset / addresses_per_cable} : std::nullopt;
  }

  void address_cables(const std::vector<PortId>& cables) {
    const auto slot_of = [&](const AddressPlan::End& end) -> std::uint64_t {
      return plan_.hosts[end.host].address - first_host();
    };
    std::vector<Applicant> applicants;
    for (const PortId near : cables) {
      const PortId far = fabric_[near].peer;
      AddressPlan::Cable& cable = plan_.cables.emplace_back();
      cable.ends = {{{index_of_.at(host_at(near)), near}, {index_of_.at(host_at(far)), far}}};
      auto& [low, high] = cable.ends;
      if (slot_of(high) < slot_of(low)) std::swap(low, high);
      Applicant& applicant = applicants.emplace_back(
          Applicant{fmt::format("{} {}", fabric_[low.port].guid, fabric_[high.port].guid)});
      // One end's address may be left from a cable that has moved, and two such ends disagree.
      const auto one = slot_in_use(low), other = slot_in_use(high);
      if (one == other) applicant.held = one;
      if (!one || !other) applicant.half = one ? one : other;
      // Each pair of hosts has a number of its own.
      applicant.natural = slot_of(high) * (slot_of(high) - 1) / 2 + slot_of(low);
    }
    const std::vector<std::uint32_t> slots = share_out(applicants, cable_slots());
    for (std::size_t i = 0; i < slots.size(); ++i) {
      AddressPlan::Cable& cable = plan_.cables[i];
      cable.network = {first_cable() + slots[i] * addresses_per_cable, AddressPlan::cable_length};
      cable.ends[0].address = cable.network.base + 1;
      cable.ends[1].address = cable.network.base + 2;
    }
    std::ranges::sort(plan_.cables, {}, [](const auto& cable) { return cable.network.base; });
  }

  const Fabric& fabric_;
  const Hosts hosts_;
  const AddressesInUse& in_use_;
  std::map<const Host*, std::size_t> index_of_;  // so in the order of `hosts_`
  AddressPlan plan_;
};

}  // namespace

std::string dotted(std::uint32_t address) {
  return fmt::format("{}.{}.{}.{}", address >> 24, address >> 16 & 0xFF, address >> 8 & 0xFF,
                     address & 0xFF);
}

std::string to_string(const Ipv4Network& network) {
  return fmt::format("{}/{}", dotted(network.base), network.length);
}

Ipv4Network parse_network(const std::string& text) {
  constexpr unsigned shortest = 8, longest = 27;
  const std::string place = fmt::format("\"{}\"", text);
  const std::string cure = "Give a private network that is not in use, such as 10.10.0.0/16.";
  const auto address = IpAddress::parse(text.substr(0, text.find('/')));
  if (!address || address->family() != AF_INET || text.find('/') == std::string::npos) {
    refuse_usage(place, "is not an IPv4 network with a prefix length", cure);
  }
  const Prefix prefix = parse_prefix(text);
  if (prefix.length < shortest || prefix.length > longest) {
    refuse_usage(place, fmt::format("must be between a /{} and a /{}", shortest, longest), cure);
  }
  const Ipv4Network network{address->network(prefix.length).ipv4(), prefix.length};
  const std::uint32_t first_byte = network.base >> 24;
  if (first_byte == 0 || address->is_loopback() || first_byte >= 224) {
    refuse_usage(place, "is reserved, and cannot be given to hosts", cure);
  }
  if (network.base != address->ipv4()) {
    refuse_usage(place, "is an address, not a network",
                 fmt::format("Write {}.", to_string(network)));
  }
  return network;
}

AddressPlan plan_addresses(const Fabric& cabling, Ipv4Network network,
                           const AddressesInUse& in_use) {
  return AddressPlanner{cabling, network, in_use}.make();
}

}  // namespace weft::ipoib
