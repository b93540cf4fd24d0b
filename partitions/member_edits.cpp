#include "partitions/member_edits.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "config/members.hpp"
#include "config/partition_edits.hpp"
#include "fabric/names.hpp"
#include "fabric/port_labels.hpp"
#include "ib/hostlist.hpp"
#include "partitions/member_finder.hpp"

namespace weft::partitions {
namespace {

using config::Member;
using config::Membership;

class MemberEditor {
 public:
  MemberEditor(const Fabric& fabric, std::span<const Member> below, std::vector<Member>& own,
               Membership wanted)
      : fabric_{fabric}, finder_{fabric}, below_{below}, own_{own}, wanted_{wanted} {
    for (const Member& member : own) {
      if (member.kind == Member::Kind::guid) stored_names_.emplace(member.pattern, member.guid);
    }
  }

  void read(std::string_view word, const std::string& place) {
    const config::Setting item{.key = "a member", .value = std::string{word}, .place = place};
    const auto member = config::parse_member(item);
    if (!member) return read_host(item.value);
    const std::vector<std::string> names = listed_names(*member);
    if ((names_read_ += names.size()) > config::most_edited_members) {
      throw item.refusal(hostlist_advice());
    }
    for (const std::string& name : names) {
      member->kind == Member::Kind::hostlist ? read_host(name) : read_switch_port(name);
    }
    if (!names.empty()) return;
    if (member->kind != Member::Kind::guid) return take(*member);
    const auto port = fabric_.find_port(member->guid);
    if (port) return take_port(*port);
    if (const auto node = fabric_.find_node(member->guid)) {
      throw item.refusal(
          fmt::format("That is the node GUID of {}: use its port GUID.", name_of(fabric_, *node)));
    }
    take(*member);
  }

  // The wider members go first, since they decide whether a port needs an entry of its own.
  void store() {
    std::set<PortId> selected;
    for (const auto& [text, member] : targets_) {
      for (const PortId port : finder_.ports_of(member)) selected.insert(port);
    }
    std::map<std::string, Member> kept;
    for (const Member& member : own_) kept[member_text(member)] = member;
    std::map<std::string, Membership> configured;
    for (const Member& member : below_) configured[member_text(member)] = member.membership;

    const std::vector<Membership> given = memberships(false);
    for (auto& [text, member] : targets_) {
      const auto old = kept.find(text);
      if (old != kept.end() && old->second.membership == wanted_) continue;
      if (old != kept.end() && member.pattern.empty()) member.pattern = old->second.pattern;
      kept.erase(text);
      if (needs_entry(member, configured, given, kept)) kept[text] = member;
    }
    replace_own(kept);

    // What is left is a port that another member selects too.
    const std::vector<Membership> now = memberships(true);
    std::set<PortId> misfits;
    for (const PortId port : selected) {
      if (!is_settled(port, now[raw(port)])) misfits.insert(port);
    }
    if (misfits.empty()) return;
    for (const PortId port : misfits) kept.erase(to_string(fabric_[port].guid));
    replace_own(kept);
    const std::vector<Membership> bare = memberships(true);
    for (const PortId port : misfits) {
      if (!is_settled(port, bare[raw(port)])) kept[to_string(fabric_[port].guid)] = pinned(port);
    }
    replace_own(kept);
  }

  [[nodiscard]] std::vector<Problem> unmatched(const config::Partition& partition) const {
    std::vector<Problem> problems;
    if (wanted_ != Membership::none) {
      config::Partition added{.name = partition.name, .key = partition.key};
      for (const auto& [text, member] : targets_) added.members.push_back(member);
      const Fabric* fabric = &fabric_;
      problems = unmatched_members(std::span{&fabric, 1}, std::span{&added, 1});
    }
    if (unknown_.empty()) return problems;
    problems.push_back(
        {"partition-member-unknown", fold_names(unknown_),
         fmt::format("{} no host of the fabric, and so {} not {} partition {}",
                     unknown_.size() == 1 ? "names" : "name", unknown_.size() == 1 ? "is" : "are",
                     wanted_ == Membership::none ? "taken out of" : "added to", partition.name),
         "If the name is right, run the command again when the host is up, or give its port GUID "
         "or its switch port."});
    return problems;
  }

 private:
  void take(Member member) {
    member.membership = wanted_;
    const std::string text = member_text(member);
    targets_[text] = std::move(member);
  }

  [[nodiscard]] Member pinned(PortId port) const {
    const std::string host = host_name(fabric_.node_of(port));
    constexpr std::size_t longest = 128;
    return {Member::Kind::guid, fabric_[port].guid, host.size() <= longest ? host : "", wanted_};
  }

  void take_port(PortId port) {
    take(pinned(port));
    named_ports_.insert(port);
  }

  void read_host(const std::string& name) {
    if (parse_number(name) || !finder_.switches_named(name).empty()) {
      throw Error{{"partition-refused", '"' + name + '"', "is not a host name",
                   "Give a host name, a port GUID, or a switch with a colon and its port."}};
    }
    const std::span<const PortId> found = finder_.of_host(name);
    std::vector<PortId> ports{found.begin(), found.end()};
    if (name.find(' ') != std::string::npos) {
      for (const PortId port : finder_.of_host(name.substr(0, name.find(' ')))) {
        if (name_of(fabric_.node_of(port)) == name) ports.push_back(port);
      }
    }
    if (wanted_ != Membership::none) refuse_namesakes(ports);
    for (const PortId port : ports) take_port(port);
    // A host that is switched off, or has changed its name, can still be taken out by that name.
    bool is_stored = false;
    for (auto at = stored_names_.lower_bound(name);
         wanted_ == Membership::none && at != stored_names_.end() && at->first.starts_with(name);
         ++at) {
      if (at->first != name && at->first[name.size()] != '.') continue;
      take({.kind = Member::Kind::guid, .guid = at->second, .pattern = at->first});
      is_stored = true;
    }
    if (ports.empty() && !is_stored) unknown_.push_back(name);
  }

  // The adapters of one host differ in their descriptions.
  void refuse_namesakes(const std::vector<PortId>& ports) const {
    std::map<std::string, PortId> seen;
    for (const PortId port : ports) {
      const std::string name = name_of(fabric_.node_of(port));
      const PortId first = seen.try_emplace(name, port).first->second;
      if (fabric_[first].node == fabric_[port].node) continue;
      throw Error{
          {"node-ambiguous", '"' + name + '"',
           fmt::format("is the name of both {} and {}", fabric_[first].guid, fabric_[port].guid),
           "Give the port GUID of the one that you mean.", fabric_.keys({first, port})}};
    }
  }

  void read_switch_port(const std::string& words) {
    const std::string device = words.substr(0, words.rfind(':'));
    if (const PortId port = finder_.switch_port(words); port != no_port) {
      return take(
          {.kind = Member::Kind::switch_port,
           .pattern = fmt::format("{}:{}", fabric_.node_of(port).guid(), fabric_[port].number)});
    }
    // The switch may be gone for good.
    const Member typed{.kind = Member::Kind::switch_port, .pattern = words};
    const auto is_typed = [&](const Member& member) { return selects_alike(member, typed); };
    if (wanted_ == Membership::none && std::ranges::any_of(own_, is_typed)) return take(typed);
    const std::vector<NodeId> switches = finder_.switches_named(device);
    if (switches.size() == 1) {
      throw Error{{"port-unknown", device, "has no port " + words.substr(device.size() + 1),
                   describe_port_labels(fabric_, switches.front())}};
    }
    throw Error{{switches.empty() ? Code{"node-unknown"} : "node-ambiguous", '"' + device + '"',
                 switches.empty() ? "is not the name or GUID of a switch in this fabric"
                                  : "is the name of several switches",
                 "`weft switches` lists their names and GUIDs."}};
  }

  // By PortId.
  std::vector<Membership> memberships(bool with_own) {
    std::vector<Membership> of(fabric_.ports().size(), Membership::none);
    for (const auto members :
         {below_, std::span<const Member>{own_}.first(with_own ? own_.size() : 0)}) {
      for (const Member& member : members) {
        for (const PortId port : finder_.ports_of(member)) of[raw(port)] = member.membership;
      }
    }
    return of;
  }

  // A wide member admits a port, but leaves the level that a narrower edit has given it.
  [[nodiscard]] bool is_settled(PortId port, Membership has) const {
    if (wanted_ == Membership::none) return has == Membership::none;
    if (!named_ports_.contains(port)) return has != Membership::none;
    return has == wanted_ || (has == Membership::both && wanted_ == Membership::full);
  }

  // An edit that repeats the config is not stored, so that a later edit of the file takes effect.
  bool needs_entry(const Member& member, const std::map<std::string, Membership>& configured,
                   const std::vector<Membership>& given,
                   const std::map<std::string, Member>& kept) {
    const std::vector<PortId> ports = finder_.ports_of(member);
    if (member.kind == Member::Kind::guid && !ports.empty()) {
      return !is_settled(ports.front(), given[raw(ports.front())]);
    }
    const auto same = configured.find(member_text(member));
    const auto differs = [&](PortId port) { return given[raw(port)] != wanted_; };
    if (wanted_ != Membership::none) {
      return same == configured.end() || same->second != wanted_ ||
             std::ranges::any_of(ports, differs);
    }
    // An absent port, or a later one, may be one that a wider member selects.
    if (!has_wider_) {
      const auto is_wide = [](const Member& one) { return one.kind != Member::Kind::guid; };
      has_wider_ =
          std::ranges::any_of(below_, is_wide) || std::ranges::any_of(kept, [&](const auto& entry) {
            return is_wide(entry.second) && entry.second.membership != Membership::none &&
                   !targets_.contains(entry.first);
          });
    }
    return same != configured.end() || *has_wider_;
  }

  void replace_own(const std::map<std::string, Member>& kept) {
    own_.clear();
    for (const auto& [text, member] : kept) own_.push_back(member);
    sort_by_precedence(own_);
  }

  const Fabric& fabric_;
  MemberFinder finder_;
  std::span<const Member> below_;
  std::vector<Member>& own_;
  Membership wanted_;
  std::multimap<std::string, Guid> stored_names_;
  std::map<std::string, Member> targets_;  // by member_text()
  std::set<PortId> named_ports_;           // by their own name or GUID
  std::vector<std::string> unknown_;
  std::size_t names_read_{};
  std::optional<bool> has_wider_;
};

}  // namespace

std::vector<Problem> edit_members(const Fabric& fabric, const config::Partition& partition,
                                  std::span<const Member> below, std::vector<Member>& own,
                                  std::span<const std::string> words, Membership wanted) {
  MemberEditor editor{fabric, below, own, wanted};
  const std::string place = "partition " + partition.name;
  for (const std::string& list : words) {
    const std::vector<std::string_view> parts = split_hostlist(list);
    if (parts.empty()) {
      throw Error{{"partition-refused", place, "was given an empty member",
                   "If a script gave it, check the variable that should hold the hosts."}};
    }
    for (const std::string_view word : parts) editor.read(word, place);
  }
  editor.store();
  sort_for_storage(own);
  return editor.unmatched(partition);
}

}  // namespace weft::partitions
