#include "partitions/opensm_export.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <string_view>
#include <utility>

#include "base/text.hpp"
#include "config/partitions.hpp"
#include "fabric/names.hpp"
#include "ib/mgids.hpp"
#include "partitions/member_finder.hpp"

namespace weft::partitions {
namespace {

using config::Member;
using config::Membership;
using config::Partition;

// Empty if OpenSM has none for it.
std::string_view opensm_keyword(const Member& member) {
  switch (member.kind) {
    case Member::Kind::all: return "ALL";
    case Member::Kind::hosts: return "ALL_CAS";
    case Member::Kind::switches: return "ALL_SWITCHES";
    case Member::Kind::routers: return "ALL_ROUTERS";
    case Member::Kind::self: return "SELF";
    default: return "";
  }
}

bool is_by_name_or_place(const Member& member) {
  return member.kind != Member::Kind::guid && opensm_keyword(member).empty();
}

bool is_taken_out(const Member& member) { return member.membership == Membership::none; }

// OpenSM keeps 31 bytes of a name, and its syntax has no quotes.
std::string opensm_name(const Partition& partition) {
  constexpr std::size_t longest = 31;
  constexpr std::string_view marks = "=,:;# \\";
  std::string name = partition.name.substr(0, longest);
  std::ranges::replace_if(
      name, [&](char c) { return (c & 0x80) != 0 || marks.find(c) != std::string_view::npos; },
      '_');
  return name;
}

std::string opensm_group_flags(const config::Group& group) {
  return fmt::format(", mtu={}, rate={}, Q_Key={:#x}, TClass={}, FlowLabel={}", raw(group.mtu),
                     code_of(group.rate), group.q_key, group.traffic_class, group.flow_label);
}

class Exporter {
 public:
  explicit Exporter(const Fabric& fabric) : fabric_{fabric}, finder_{fabric} {}

  Export run(const config::Access& access) && {
    for (const Partition& partition : access.partitions) {
      write_heading(partition);
      write_members(partition);
    }
    note_about(resolved_,
               "names or switch ports, which are written as the GUIDs that they select now",
               "Under OpenSM, a new or swapped card needs an edit of the file.");
    note_about(spelled_out_, "ports that were taken out, so each remaining port is listed",
               "Under OpenSM, a new host needs an edit of the file.");
    note_about(with_both_, "members that are both full and limited",
               "Set allow_both_pkeys TRUE in opensm.conf, or they will only be full members.");
    note_about(with_sl_, "an SL other than 0", "Set qos TRUE in opensm.conf, or it will be 0.");
    if (!access.enforce_inbound || !access.enforce_outbound) {
      const char* way = access.enforce_inbound ? "in" : (access.enforce_outbound ? "out" : "off");
      notes_.push_back({"export-inexact", "access.enforce", "has no place in partitions.conf",
                        fmt::format("Set part_enforce {} in opensm.conf.", way)});
    }
    const Fabric* fabric = &fabric_;
    for (Problem& problem : unmatched_members(std::span{&fabric, 1}, unlisted_)) {
      problem.fault += ", and so missing from the file";
      notes_.push_back(std::move(problem));
    }
    std::string text = "# Written by `weft config export`.\n";
    constexpr std::size_t longest_comment = 900;  // OpenSM takes the rest of a long line for a rule
    for (const Problem& note : notes_) {
      text += fmt::format("# {}\n", to_string(note).substr(0, longest_comment));
    }
    return {text + rules_, std::move(notes_)};
  }

 private:
  void note_about(std::vector<std::string>& names, std::string_view what, std::string cure) {
    names.erase(std::unique(names.begin(), names.end()), names.end());
    if (names.empty()) return;
    const bool one = names.size() == 1;
    notes_.push_back({"export-inexact", (one ? "partition " : "partitions ") + some_of(names, 6),
                      fmt::format("{} {}", one ? "has" : "have", what), std::move(cure)});
  }

  void write_heading(const Partition& partition) {
    const config::Group* broadcast = broadcast_group(partition);
    // OpenSM's ipoib flag makes a link-local group only, and each IP group must fit the heading.
    const bool has_flag = broadcast != nullptr && broadcast->scope == mgids::link_local;
    const auto ip_group =
        std::ranges::find_if(partition.groups, mgids::is_ipoib, &config::Group::mgid);
    rules_ += fmt::format("\n{}={}", opensm_name(partition), partition.key);
    if (has_flag) rules_ += ", ipoib";
    if (partition.at_index0) rules_ += ", indx0";
    if (partition.sl != 0) {
      rules_ += fmt::format(", sl={}", partition.sl);
      with_sl_.push_back(partition.name);
    }
    if (ip_group != partition.groups.end()) {
      rules_ += opensm_group_flags(has_flag ? *broadcast : *ip_group);
    }
    rules_ += " :\n";
    for (const config::Group& group : partition.groups) {
      if (has_flag && &group == broadcast) continue;
      rules_ += fmt::format("    mgid={}, sl={}, scope={}{}\n", group.mgid, group.sl, group.scope,
                            opensm_group_flags(group));
    }
    line_end_ = rules_.size() - 1;
  }

  // As in Weft, the last mention of a port decides. But no mention can take a port out.
  void write_members(const Partition& partition) {
    const bool spells_out = std::ranges::any_of(partition.members, is_taken_out);
    std::map<Guid, Membership> ports;
    const auto flush = [&] {
      for (const auto& [guid, membership] : std::exchange(ports, {})) {
        const auto port = fabric_.find_port(guid);
        write_member(partition, to_string(guid), membership, port ? name_of(fabric_, *port) : "");
      }
    };
    Partition& unlisted = unlisted_.emplace_back(Partition{partition.name, partition.key});
    for (const Member& member : partition.members) {
      const std::string_view keyword = opensm_keyword(member);
      if (member.kind == Member::Kind::guid) {
        ports[member.guid] = member.membership;
      } else if (keyword.empty() || spells_out) {
        for (const PortId port : finder_.ports_of(member))
          ports[fabric_[port].guid] = member.membership;
        (keyword.empty() ? resolved_ : spelled_out_).push_back(partition.name);
        unlisted.members.push_back(member);
      } else {
        flush();
        write_member(partition, keyword, member.membership, "");
      }
    }
    flush();
    // Weft keeps its own port a full member, whatever the members say.
    if (partition.key == default_partition) write_member(partition, "SELF", Membership::full, "");
    // OpenSM misreads a semicolon that stands alone on its line, and then opens the whole fabric.
    rules_.replace(line_end_, rules_[line_end_] == ',' ? 1 : 0, " ;");
  }

  void write_member(const Partition& partition, std::string_view who, Membership membership,
                    std::string_view comment) {
    constexpr std::array<std::string_view, 3> levels{"limited", "full", "both"};
    constexpr std::size_t longest_name = 300;
    if (membership == Membership::none) return;
    if (membership == Membership::both) with_both_.push_back(partition.name);
    rules_ += fmt::format("    {}={}", who, levels.at(raw(membership)));
    line_end_ = rules_.size();
    rules_ +=
        fmt::format(",{}{}\n", comment.empty() ? "" : "  # ", comment.substr(0, longest_name));
  }

  const Fabric& fabric_;
  MemberFinder finder_;
  std::string rules_;
  std::size_t line_end_{};  // in rules_, before the last line's comma and comment
  std::vector<Problem> notes_;
  std::vector<Partition> unlisted_;  // with only the members that had to be resolved
  std::vector<std::string> resolved_, spelled_out_, with_both_, with_sl_;
};

}  // namespace

Export export_to_opensm(const Fabric& fabric, const config::Access& access) {
  return Exporter{fabric}.run(access);
}

bool needs_fabric(const config::Access& access) {
  return std::ranges::any_of(access.partitions, [](const Partition& partition) {
    return std::ranges::any_of(partition.members, is_by_name_or_place);
  });
}

config::Access access_as_found(const Fabric& fabric, const Memberships& memberships) {
  std::map<PKey, Partition, std::greater<>> found;
  found[default_partition] = {"Default", default_partition};
  for (const PortId port : fabric.end_ports()) {
    const std::span<const PKey> table = memberships.table(port);
    for (const PKey key : table) {
      if (!is_valid(key)) continue;
      const PKey base = partition_of(key);
      Partition& partition =
          found.try_emplace(base, Partition{to_string(base), base}).first->second;
      const bool again =
          !partition.members.empty() && partition.members.back().guid == fabric[port].guid;
      if (!again) partition.members.push_back({Member::Kind::guid, fabric[port].guid});
      Membership& level = partition.members.back().membership;
      level =
          again ? Membership::both : (is_full_member(key) ? Membership::full : Membership::limited);
      // The SA gives such a partition a broadcast group too.
      if (is_full_member(key)) partition.groups = {{.mgid = mgids::broadcast(base)}};
    }
  }
  config::Access access{.configured = true, .partitions = {}};
  for (auto& [key, partition] : found) access.partitions.push_back(std::move(partition));
  // Ports that come later are treated as those that are here.
  std::vector<Member>& members = access.partitions.front().members;
  const bool is_open = std::ranges::none_of(
      members, [](const Member& member) { return member.membership == Membership::limited; });
  const Membership usual = is_open ? Membership::full : Membership::limited;
  std::erase_if(members, [&](const Member& member) { return member.membership == usual; });
  members.insert(members.begin(), {.kind = Member::Kind::all, .membership = usual});
  return access;
}

}  // namespace weft::partitions
