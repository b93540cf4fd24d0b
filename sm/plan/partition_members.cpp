#include "sm/plan/partition_members.hpp"

#include <algorithm>
#include <unordered_map>

#include <fnmatch.h>

#include "fabric/names.hpp"
#include "fabric/port_labels.hpp"
#include "partitions/member_finder.hpp"

namespace weft::plan {
namespace {

using config::Member;
using config::Membership;

constexpr std::string_view glob_marks = "*?[";

bool glob_matches(const std::string& pattern, const std::string& name) {
  return !name.empty() && fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
}

// A later mention replaces an earlier one, whose keys are then the last in the list.
void entitle(PKeyEntitlement& rights, const config::Partition& partition, Membership membership,
             std::optional<PKey> earlier_index0) {
  while (!rights.keys.empty() && partition_of(rights.keys.back()) == partition.key) {
    rights.keys.pop_back();
  }
  if (membership == Membership::none) {
    if (rights.at_index0 && partition_of(*rights.at_index0) == partition.key)
      rights.at_index0 = earlier_index0;
    return;
  }
  const PKey best =
      membership == Membership::limited ? partition.key : as_full_member(partition.key);
  rights.keys.push_back(best);
  if (membership == Membership::both) rights.keys.push_back(partition.key);
  if (partition.at_index0) rights.at_index0 = best;
}

// Without the default partition a port cannot reach the SA, and the SA must be a full member to
// answer limited ones.
void entitle_to_default(PKeyEntitlement& rights, bool is_sm_port) {
  const PKey full = as_full_member(default_partition);
  if (std::ranges::find(rights.keys, full) != rights.keys.end()) return;
  std::erase(rights.keys, default_partition);
  rights.keys.insert(rights.keys.begin(), is_sm_port ? full : default_partition);
  if (rights.at_index0 == default_partition) rights.at_index0 = rights.keys.front();
}

// One partition's members, asked about one port at a time.
class PartitionMembers {
 public:
  PartitionMembers(const Fabric& fabric, const config::Partition& partition) {
    for (const Member& member : partition.members) {
      if (member.kind == Member::Kind::guid) {
        by_guid_[member.guid] = &member;
      } else if (member.kind == Member::Kind::name_pattern &&
                 member.pattern.find_first_of(glob_marks) == std::string::npos) {
        by_name_[member.pattern] = &member;
      } else if (member.kind == Member::Kind::hostlist) {
        for (const std::string& name : partitions::listed_names(member)) by_host_[name] = &member;
      } else if (member.kind == Member::Kind::switch_port) {
        for (const std::string& name : partitions::listed_names(member))
          add_switch_port(fabric, name, member);
      } else {
        others_.push_back(&member);
      }
    }
  }

  // Null if no member names the port.
  [[nodiscard]] const Member* last_mention(const Fabric& fabric, PortId port) const {
    const Node& node = fabric.node_of(port);
    const Member* last = nullptr;
    const auto consider = [&](const auto& members, const auto& name) {
      const auto found = members.find(name);
      if (found != members.end()) last = std::max(last, found->second, std::less{});
    };
    consider(by_guid_, fabric[port].guid);
    if (!by_name_.empty()) {
      consider(by_name_, host_name(node));
      consider(by_name_, node.description);
    }
    if (!node.is_switch() && !by_host_.empty()) {
      const std::string host = host_name(node);
      consider(by_host_, host);
      consider(by_host_, host.substr(0, host.find('.')));
    }
    if (!node.is_switch()) consider(by_switch_port_, fabric[port].peer);
    const auto other = std::find_if(others_.rbegin(), others_.rend(), [&](const Member* member) {
      return covers(*member, node, port == fabric.origin());
    });
    return other == others_.rend() ? last : std::max(last, *other, std::less{});
  }

 private:
  void add_switch_port(const Fabric& fabric, std::string_view words, const Member& member) {
    const std::string device{words.substr(0, words.rfind(':'))};
    const auto [known, is_new] = switches_.try_emplace(device);
    const auto guid = device.starts_with("0x") ? parse_guid(device) : std::nullopt;
    for (const NodeId id : is_new ? fabric.switches() : IdRange<NodeId>{0, 0}) {
      if (guid ? fabric[id].guid() == *guid : name_of(fabric[id]) == device)
        known->second.push_back(id);
    }
    if (known->second.size() != 1) return;
    const PortId port = parse_port_label(fabric, known->second[0], words.substr(device.size() + 1));
    if (port != no_port) by_switch_port_[port] = &member;
  }

  static bool covers(const Member& member, const Node& node, bool is_sm_port) {
    if (member.kind == Member::Kind::name_pattern) {
      return glob_matches(member.pattern, node.description) ||
             glob_matches(member.pattern, host_name(node));
    }
    return member.kind == Member::Kind::all || (member.kind == Member::Kind::self && is_sm_port) ||
           (member.kind == Member::Kind::hosts && node.info.kind == NodeKind::host) ||
           (member.kind == Member::Kind::switches && node.info.kind == NodeKind::switch_) ||
           (member.kind == Member::Kind::routers && node.info.kind == NodeKind::router);
  }

  std::unordered_map<Guid, const Member*> by_guid_;
  std::unordered_map<std::string_view, const Member*> by_name_;
  std::unordered_map<std::string, const Member*> by_host_;
  std::unordered_map<PortId, const Member*> by_switch_port_;
  std::unordered_map<std::string, std::vector<NodeId>> switches_;
  std::vector<const Member*> others_;
};

bool may_hold(const Fabric& fabric,
              const std::unordered_map<PKey, PartitionMembers>& members_by_key, PortId port,
              PKey key) {
  if (partition_of(key) == default_partition && (!is_full_member(key) || port == fabric.origin())) {
    return true;
  }
  const auto members = members_by_key.find(partition_of(key));
  if (members == members_by_key.end()) return false;
  const Member* member = members->second.last_mention(fabric, port);
  return member != nullptr && member->membership != Membership::none &&
         (!is_full_member(key) || member->membership != Membership::limited);
}

}  // namespace

std::vector<PKeyEntitlement> entitlements(const Fabric& fabric, const config::Access& config) {
  std::vector<PKeyEntitlement> rights(fabric.ports().size());
  partitions::MemberFinder finder{fabric};
  for (const config::Partition& partition : config.partitions) {
    // A port that is taken out again gets back the key that it had at index 0.
    std::unordered_map<PortId, std::optional<PKey>> earlier;
    for (const Member& member : partition.members) {
      for (const PortId port : finder.ports_of(member)) {
        PKeyEntitlement& own = rights[raw(port)];
        entitle(own, partition, member.membership,
                partition.at_index0 ? earlier.try_emplace(port, own.at_index0).first->second
                                    : std::nullopt);
      }
    }
  }
  for (const PortId port : fabric.end_ports()) {
    entitle_to_default(rights[raw(port)], port == fabric.origin());
  }
  return rights;
}

std::vector<UnauthorizedKey> unauthorized_keys(const Fabric& fabric, const config::Access& config,
                                               std::span<const BlockWrite> blocks) {
  std::unordered_map<PKey, PartitionMembers> members_by_key;
  for (const config::Partition& partition : config.partitions) {
    members_by_key.try_emplace(partition.key, fabric, partition);
  }

  std::vector<UnauthorizedKey> found;
  for (const auto& [place, bytes] : blocks) {
    const Node& device = fabric.node_of(place.device);
    const PortNumber switch_port{static_cast<std::uint8_t>(place.modifier >> 16)};
    const bool own = switch_port == management_port;
    const PortId port =
        own ? place.device : fabric[fabric.port(fabric[place.device].node, switch_port)].peer;
    const std::size_t capacity = own ? device.info.pkey_capacity : device.switch_info.pkey_capacity;
    const std::size_t first = (place.modifier & 0xFFFF) * (bytes.size() / 2);
    for (std::size_t i = 0; 2 * i < bytes.size() && first + i < capacity; ++i) {
      const auto key = static_cast<PKey>(bytes[2 * i] << 8 | bytes[2 * i + 1]);
      if (is_valid(key) && !may_hold(fabric, members_by_key, port, key))
        found.push_back({port, key});
    }
  }
  return found;
}

}  // namespace weft::plan
