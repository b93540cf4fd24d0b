// Resolves a name that the user typed to a node or a port.
//
// A node goes by its description, its name, its host name, a LID, or a node or port GUID, and a
// port by any of these with ":NUMBER" or ":SOCKET" after it. Ports and cables also go by the names
// that Weft prints. Letter case matters only to break a tie. Words that name nothing as a whole may
// be a hostlist of such names, as "gpu[01-16]" and "leaf[1-2]:[5,7]" are.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "fabric/fabric.hpp"

namespace weft {

struct NamedPlace {
  NodeId node{};
  PortId port = no_port;  // if the words chose one: by number, or by an adapter's LID or port GUID

  auto operator<=>(const NamedPlace&) const = default;
};

// For many look-ups in one fabric, which must outlive it.
class NameIndex {
 public:
  explicit NameIndex(const Fabric& fabric);

  // As places_named().
  [[nodiscard]] std::vector<NamedPlace> places(std::string_view words) const;
  // As names_in().
  [[nodiscard]] std::vector<std::string> expanded(std::string_view words) const;
  // Every name, in lower case, with its nodes. The map's search is given these.
  [[nodiscard]] const std::unordered_map<std::string, std::vector<NodeId>>& names() const {
    return nodes_;
  }

 private:
  [[nodiscard]] std::vector<NamedPlace> single(std::string_view words) const;
  [[nodiscard]] std::vector<NamedPlace> by_name(std::string_view words) const;
  [[nodiscard]] std::vector<NamedPlace> whole(std::string_view words) const;

  const Fabric& fabric_;
  std::unordered_map<std::string, std::vector<NodeId>> nodes_;  // by each name, in lower case
};

// Everything that the words could mean, such as each adapter of a host. Never throws.
std::vector<NamedPlace> places_named(const Fabric& fabric, std::string_view words);
// The names of a hostlist, or else the words alone. Never throws.
std::vector<std::string> names_in(const Fabric& fabric, std::string_view words);
// As places_named(), but throws Error, with the nearest name, if any of the names means nothing.
std::vector<NamedPlace> resolve_all(const Fabric& fabric, std::string_view words);

// These throw Error unless the words mean exactly one thing.
NamedPlace resolve(const Fabric& fabric, std::string_view words);
// An external port. The number may be left out for an adapter with one port in use.
PortId resolve_port(const Fabric& fabric, std::string_view words);
// A port with a LID: port 0 of a switch, whichever of its ports is named.
PortId resolve_end_port(const Fabric& fabric, std::string_view words);

}  // namespace weft
