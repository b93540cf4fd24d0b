#include "partitions/member_finder.hpp"

#include <algorithm>

#include <fnmatch.h>

#include "base/text.hpp"
#include "config/members.hpp"
#include "fabric/names.hpp"
#include "fabric/port_labels.hpp"
#include "ib/hostlist.hpp"

namespace weft::partitions {
namespace {

using config::Member;

std::vector<PortId> only(PortId port) {
  return port == no_port ? std::vector<PortId>{} : std::vector{port};
}

// Gathers what one partition's members fail to select.
class UnmatchedMembers {
 public:
  UnmatchedMembers(std::span<const Fabric* const> fabrics, std::span<MemberFinder> finders)
      : fabrics_{fabrics}, finders_{finders} {}

  void check(const Member& member) {
    if (member.kind == Member::Kind::guid || member.kind == Member::Kind::name_pattern) {
      if (!anywhere([&](MemberFinder& in) { return !in.ports_of(member).empty(); })) add(member);
      return;
    }
    const bool are_ports = member.kind == Member::Kind::switch_port;
    std::vector<std::string> names = listed_names(member);
    std::erase_if(names, [&](const std::string& name) {
      return anywhere([&](MemberFinder& in) {
        return are_ports ? in.behind(name) != no_port : !in.of_host(name).empty();
      });
    });
    if (names.empty()) return;
    count_ += names.size();
    if (are_ports) {
      for (const std::string& name : names) add_switch_port(name);
    } else {
      places_.push_back(fold_names(names));
    }
  }

  void report(const config::Partition& partition, std::vector<Problem>& problems) const {
    constexpr std::size_t most_named = 16;
    if (count_ == 0) return;
    problems.push_back(
        {"partition-member-absent", some_of(places_, most_named),
         fmt::format("{} of partition {} ({}), but no port of the fabric",
                     count_ == 1 ? "is a member" : "are members", partition.name, partition.key),
         cure_.empty() ? "If that host is not just switched off, correct the member." : cure_});
  }

 private:
  template <typename Test>
  bool anywhere(Test test) {
    return std::ranges::any_of(finders_, test);
  }

  void add(const Member& member) {
    ++count_;
    if (member.kind == Member::Kind::name_pattern) {
      places_.push_back('"' + member.pattern + '"');
      if (is_hostlist(member.pattern) && hostlist_size(member.pattern) &&
          member.pattern.find_first_of("*?") == std::string::npos) {
        cure_ = fmt::format(
            "After \"name:\", brackets stand for one character. For a hostlist, write \"{}\".",
            member.pattern);
      }
      return;
    }
    places_.push_back(member.pattern.empty() ? to_string(member.guid)
                                             : fmt::format("{} ({})", member.guid, member.pattern));
    for (const Fabric* fabric : fabrics_) {
      if (const auto node = fabric->find_node(member.guid)) {
        cure_ = fmt::format("{} is the node GUID of {}: use its port GUID.", member.guid,
                            name_of(*fabric, *node));
      }
    }
  }

  void add_switch_port(const std::string& name) {
    const std::string device = name.substr(0, name.rfind(':'));
    places_.push_back(name);
    for (std::size_t i = 0; i < finders_.size(); ++i) {
      const PortId port = finders_[i].switch_port(name);
      if (port == no_port) continue;
      // A command stores the switch's GUID.
      places_.back() = name_of(fabrics_[i]->node_of(port)) + name.substr(device.size());
      if (!(*fabrics_[i])[port].is_cabled()) continue;
      cure_ = fmt::format("{} leads to another switch, so correct the member.", places_.back());
    }
    if (anywhere([&](MemberFinder& in) { return in.switches_named(device).size() > 1; })) {
      cure_ = fmt::format("Several switches are called {}, so give the GUID of one.", device);
    }
  }

  std::span<const Fabric* const> fabrics_;
  std::span<MemberFinder> finders_;
  std::vector<std::string> places_;
  std::size_t count_{};
  std::string cure_;
};

}  // namespace

std::vector<PortId> MemberFinder::ports_of(const Member& member) {
  std::vector<PortId> ports;
  switch (member.kind) {
    case Member::Kind::guid: return only(fabric_.find_port(member.guid).value_or(no_port));
    case Member::Kind::self: return only(fabric_.origin());
    case Member::Kind::name_pattern: return matching(member.pattern);
    case Member::Kind::hosts: return of_kind(NodeKind::host);
    case Member::Kind::switches: return of_kind(NodeKind::switch_);
    case Member::Kind::routers: return of_kind(NodeKind::router);
    case Member::Kind::all: return {fabric_.end_ports().begin(), fabric_.end_ports().end()};
    case Member::Kind::hostlist:
      for (const std::string& name : listed_names(member)) {
        for (const PortId port : of_host(name)) ports.push_back(port);
      }
      break;
    case Member::Kind::switch_port:
      for (const std::string& name : listed_names(member)) {
        if (const PortId port = behind(name); port != no_port) ports.push_back(port);
      }
      break;
  }
  return ports;
}

std::span<const PortId> MemberFinder::of_host(const std::string& name) {
  if (hosts_.empty()) {
    for (const PortId port : fabric_.end_ports()) {
      if (fabric_.node_of(port).is_switch()) continue;
      const std::string host = host_name(fabric_.node_of(port));
      hosts_[host].push_back(port);
      if (const auto dot = host.find('.'); dot != std::string::npos) {
        hosts_[host.substr(0, dot)].push_back(port);
      }
    }
  }
  const auto found = hosts_.find(name);
  if (found == hosts_.end()) return {};
  return found->second;
}

std::vector<NodeId> MemberFinder::switches_named(std::string_view words) {
  if (words.starts_with("0x")) {
    const auto node = fabric_.find_node(parse_guid(words).value_or(Guid{}));
    return node && fabric_.is_switch(*node) ? std::vector{*node} : std::vector<NodeId>{};
  }
  if (switches_.empty()) {
    for (const NodeId id : fabric_.switches()) switches_[name_of(fabric_[id])].push_back(id);
  }
  const auto found = switches_.find(std::string{words});
  return found == switches_.end() ? std::vector<NodeId>{} : found->second;
}

PortId MemberFinder::switch_port(std::string_view words) {
  const std::size_t colon = words.rfind(':');
  const std::vector<NodeId> switches = switches_named(words.substr(0, colon));
  if (switches.size() != 1) return no_port;
  const PortId port = parse_port_label(fabric_, switches.front(), words.substr(colon + 1));
  return port == no_port || fabric_[port].number == management_port ? no_port : port;
}

PortId MemberFinder::behind(std::string_view words) {
  const PortId port = switch_port(words);
  const PortId peer = port == no_port ? no_port : fabric_[port].peer;
  return peer != no_port && fabric_[peer].is_end_port() ? peer : no_port;
}

std::vector<PortId> MemberFinder::of_kind(NodeKind kind) const {
  std::vector<PortId> ports;
  for (const PortId port : fabric_.end_ports()) {
    if (fabric_.node_of(port).info.kind == kind) ports.push_back(port);
  }
  return ports;
}

std::vector<PortId> MemberFinder::matching(const std::string& pattern) {
  if (names_.empty()) {
    for (const PortId port : fabric_.end_ports()) {
      names_.emplace_back(host_name(fabric_.node_of(port)), port);
      names_.emplace_back(fabric_.node_of(port).description, port);
    }
    std::ranges::sort(names_);
  }
  const std::string stem = pattern.substr(0, pattern.find_first_of("*?["));
  std::vector<PortId> ports;
  for (auto at = std::ranges::lower_bound(names_, std::pair{stem, PortId{}});
       at != names_.end() && at->first.starts_with(stem); ++at) {
    if (!at->first.empty() && fnmatch(pattern.c_str(), at->first.c_str(), FNM_NOESCAPE) == 0) {
      ports.push_back(at->second);
    }
  }
  return ports;
}

std::vector<std::string> listed_names(const Member& member) {
  if (member.kind != Member::Kind::hostlist && member.kind != Member::Kind::switch_port) return {};
  return expand_hostlist(member.pattern).value_or(std::vector<std::string>{});
}

std::vector<Problem> unmatched_members(std::span<const Fabric* const> fabrics,
                                       std::span<const config::Partition> partitions) {
  std::vector<MemberFinder> finders;
  for (const Fabric* fabric : fabrics) finders.emplace_back(*fabric);
  std::vector<Problem> problems;
  for (const config::Partition& partition : partitions) {
    // A member that a command has replaced, or taken out, is not missed.
    std::unordered_map<std::string, const Member*> last;
    for (const Member& member : partition.members) last[member_text(member)] = &member;
    UnmatchedMembers unmatched{fabrics, finders};
    for (const Member& member : partition.members) {
      if (member.membership != config::Membership::none && last[member_text(member)] == &member) {
        unmatched.check(member);
      }
    }
    unmatched.report(partition, problems);
  }
  return problems;
}

}  // namespace weft::partitions
