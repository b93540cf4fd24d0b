#include "fabric/resolve.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "fabric/names.hpp"
#include "fabric/port_labels.hpp"
#include "ib/hostlist.hpp"
#include "ib/problem.hpp"

namespace weft {
namespace {

using NamedPlaces = std::vector<NamedPlace>;

NamedPlace place_of_end_port(const Fabric& fabric, PortId port) {
  const NodeId node = fabric[port].node;
  return {node, fabric.is_switch(node) ? no_port : port};
}

NamedPlaces places_by_lid(const Fabric& fabric, std::string_view words) {
  const auto number = parse_number(words);
  NamedPlaces found;
  if (!number || *number > raw(last_unicast_lid)) return found;
  for (const PortId port : fabric.end_ports()) {
    if (fabric[port].info.settings.lids.contains(static_cast<Lid>(*number))) {
      found.push_back(place_of_end_port(fabric, port));
    }
  }
  return found;
}

NamedPlaces places_by_guid(const Fabric& fabric, std::string_view words) {
  constexpr std::size_t fewest_digits = 7;  // anything shorter is a LID or a name
  const bool as_in_a_dump = words.starts_with("S-") || words.starts_with("H-");
  const auto guid = parse_guid(words.substr(as_in_a_dump ? 2 : 0));
  if (!guid || words.size() < fewest_digits) return {};
  if (const auto port = fabric.find_port(*guid)) return {place_of_end_port(fabric, *port)};
  if (const auto node = fabric.find_node(*guid)) return {{*node}};
  return {};
}

struct PortWords {
  std::string_view node;
  std::string_view port;  // empty if there is none
};

// "leaf1:7", "leaf1:4/1", "leaf1 socket 4/1", or "leaf1 port 7 (socket 4/1)" as Weft prints it.
PortWords split_port_words(std::string_view words) {
  const std::string lower = lower_case(words);
  for (const std::string_view mark : {":", " port ", " socket ", " cage "}) {
    const std::size_t at = lower.rfind(mark);
    if (at == std::string::npos) continue;
    const std::string_view port = trimmed(words.substr(at + 1));
    if (is_port_label(port)) return {trimmed(words.substr(0, at)), port};
  }
  return {words, {}};
}

// A cable, named by both ends as Weft prints it, stands for its first end. That holds while the
// cable is out too, but not if the port now leads elsewhere.
NamedPlaces first_ends(const Fabric& fabric, const NamedPlaces& near, const NamedPlaces& far) {
  NamedPlaces found;
  for (auto [node, port] : near) {
    if (port == no_port && fabric[node].info.port_count == 1)
      port = fabric.port(node, PortNumber{1});
    if (port == no_port) continue;
    const PortId peer = fabric[port].peer;
    const auto is_peer = [&](NamedPlace end) {
      return end.port == no_port ? end.node == fabric[peer].node : end.port == peer;
    };
    if (peer == no_port || std::ranges::any_of(far, is_peer)) found.push_back({node, port});
  }
  return found;
}

[[noreturn]] void refuse_unknown(const Fabric& fabric, std::string_view words) {
  if (words.find(" <-> ") != std::string::npos) {
    throw Error{{"port-unknown", fmt::format("\"{}\"", words), "is not a cable of this fabric",
                 "`weft links` lists them."}};
  }
  if (is_hostlist(words) && !hostlist_size(words)) {
    throw Error{{"node-unknown", fmt::format("\"{}\"", words),
                 "is neither the name of a node nor a valid hostlist", hostlist_advice()}};
  }
  const auto [node_words, port] = split_port_words(words);
  if (const NamedPlaces nodes = places_named(fabric, node_words); !port.empty() && !nodes.empty()) {
    const bool is_bare = port.front() >= '0' && port.front() <= '9';
    throw Error{{.code = "port-unknown",
                 .place = name_of(fabric, nodes.front().node),
                 .fault = fmt::format("has no {}{}", is_bare ? "port " : "", printable(port)),
                 .cure = describe_port_labels(fabric, nodes.front().node)}};
  }
  std::vector<std::string> names;
  for (const NodeId id : fabric.nodes()) {
    if (std::string host = host_name(fabric[id]); !host.empty()) names.push_back(std::move(host));
    names.push_back(name_of(fabric[id]));
  }
  const auto meant = parse_number(node_words) ? std::nullopt : nearest(node_words, names);
  throw Error{{.code = "node-unknown",
               .place = fmt::format("\"{}\"", node_words),
               .fault = "is not the name, LID or GUID of any node in this fabric",
               .cure = meant ? fmt::format("Did you mean \"{}\"?", *meant)
                             : "`weft hosts` and `weft switches` list them."}};
}

[[noreturn]] void refuse_ambiguous(const Fabric& fabric, std::string_view words,
                                   const NamedPlaces& places) {
  constexpr std::size_t most_listed = 8;
  std::vector<std::string> names;
  for (const auto& [node, port] : places) {
    names.push_back(port == no_port
                        ? fmt::format("{} ({})", name_of(fabric, node), fabric[node].guid())
                        : fmt::format("{} ({}:{})", name_of(fabric, port), fabric[node].guid(),
                                      fabric[port].number));
  }
  throw Error{{.code = "node-ambiguous",
               .place = fmt::format("\"{}\"", words),
               .fault = fmt::format("could mean any of {}", some_of(names, most_listed)),
               .cure = "Give the full name or the GUID of the one that you mean."}};
}

PortId only_port_in_use(const Fabric& fabric, NodeId node, std::string_view words) {
  NamedPlaces in_use;
  for (const PortId port : fabric.external_ports(node)) {
    if (fabric[port].is_end_port() || fabric[node].info.port_count == 1) {
      in_use.push_back({node, port});
    }
  }
  if (in_use.size() > 1) refuse_ambiguous(fabric, words, in_use);
  if (in_use.empty()) {
    throw Error{{.code = "port-missing",
                 .place = name_of(fabric, node),
                 .fault = fmt::format("has {}", counted(fabric[node].info.port_count, "port")),
                 .cure = fmt::format("Say which one, as in \"{}:1\".", words)}};
  }
  return in_use.front().port;
}

}  // namespace

NameIndex::NameIndex(const Fabric& fabric) : fabric_{fabric} {
  for (const NodeId id : fabric.nodes()) {
    const std::string host = host_name(fabric[id]);
    const std::string short_host = fabric.is_switch(id) ? host : host.substr(0, host.find('.'));
    const std::string description{trimmed(fabric[id].description)};
    for (const std::string& name : {description, name_of(fabric[id]), host, short_host}) {
      std::vector<NodeId>& nodes = nodes_[lower_case(name)];
      if (nodes.empty() || nodes.back() != id) nodes.push_back(id);
    }
  }
}

NamedPlaces NameIndex::by_name(std::string_view words) const {
  const auto found = nodes_.find(lower_case(words));
  if (found == nodes_.end()) return {};
  NamedPlaces all;
  NamedPlaces exact;
  for (const NodeId id : found->second) {
    all.push_back({id});
    if (trimmed(fabric_[id].description) == words || name_of(fabric_[id]) == words) {
      exact.push_back({id});
    }
  }
  return exact.empty() ? all : exact;
}

NamedPlaces NameIndex::whole(std::string_view words) const {
  if (words.empty()) return {};
  // A host's description may be "12", so LIDs and GUIDs, which a host cannot choose, are tried
  // first.
  NamedPlaces found = places_by_lid(fabric_, words);
  if (found.empty()) found = places_by_guid(fabric_, words);
  return found.empty() ? by_name(words) : found;
}

std::vector<std::string> NameIndex::expanded(std::string_view words) const {
  std::vector<std::string> alone{std::string{trimmed(words)}};
  if (!is_hostlist(words) || !single(words).empty()) return alone;
  return expand_hostlist(words).value_or(alone);
}

NamedPlaces NameIndex::places(std::string_view words) const {
  if (!is_hostlist(words)) return single(words);
  NamedPlaces found;
  std::set<NamedPlace> seen;
  for (const std::string& name : expanded(words)) {
    for (const NamedPlace place : single(name)) {
      if (seen.insert(place).second) found.push_back(place);
    }
  }
  return found;
}

NamedPlaces NameIndex::single(std::string_view words) const {
  words = trimmed(words);
  NamedPlaces found = whole(words);
  if (!found.empty()) return found;
  constexpr std::string_view cable_mark = " <-> ";
  const std::size_t mark = words.find(cable_mark);
  if (mark != std::string::npos && mark == words.rfind(cable_mark)) {
    return first_ends(fabric_, single(words.substr(0, mark)),
                      single(words.substr(mark + cable_mark.size())));
  }
  const auto [node_words, port_words] = split_port_words(words);
  if (port_words.empty()) return found;
  for (const NamedPlace& place : whole(node_words)) {
    const PortId port = parse_port_label(fabric_, place.node, port_words);
    if (port != no_port) found.push_back({place.node, port});
  }
  const auto repeats = std::ranges::unique(found);
  found.erase(repeats.begin(), repeats.end());
  return found;
}

NamedPlaces places_named(const Fabric& fabric, std::string_view words) {
  return NameIndex{fabric}.places(words);
}

NamedPlaces resolve_all(const Fabric& fabric, std::string_view words) {
  const NameIndex index{fabric};
  for (const std::string& name : index.expanded(words)) {
    if (index.places(name).empty()) refuse_unknown(fabric, name);
  }
  return index.places(words);
}

std::vector<std::string> names_in(const Fabric& fabric, std::string_view words) {
  return NameIndex{fabric}.expanded(words);
}

NamedPlace resolve(const Fabric& fabric, std::string_view words) {
  const NamedPlaces found = resolve_all(fabric, words);
  if (found.size() > 1) refuse_ambiguous(fabric, words, found);
  return found.front();
}

PortId resolve_port(const Fabric& fabric, std::string_view words) {
  const auto [node, port] = resolve(fabric, words);
  return port != no_port ? port : only_port_in_use(fabric, node, words);
}

PortId resolve_end_port(const Fabric& fabric, std::string_view words) {
  const auto [node, port] = resolve(fabric, words);
  if (fabric.is_switch(node)) return fabric[node].first_port;
  return port != no_port ? port : only_port_in_use(fabric, node, words);
}

}  // namespace weft
