// Finds the ports that a member of a partition selects, and the members that select none.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "config/config.hpp"
#include "fabric/fabric.hpp"
#include "ib/problem.hpp"

namespace weft::partitions {

// It indexes the names when first asked, and does not try each member on each port. The fabric must
// outlive it.
class MemberFinder {
 public:
  explicit MemberFinder(const Fabric& fabric) : fabric_{fabric} {}

  // End ports.
  std::vector<PortId> ports_of(const config::Member& member);
  // The adapters' ports that have this host name, with or without its domain.
  std::span<const PortId> of_host(const std::string& name);
  // The switches that have this name or GUID. No adapter counts, whatever it calls itself.
  std::vector<NodeId> switches_named(std::string_view words);
  // "SWITCH:PORT". no_port unless exactly one switch fits, and has that port.
  PortId switch_port(std::string_view words);
  // The port of a host or router that is cabled to "SWITCH:PORT", or no_port.
  PortId behind(std::string_view words);

 private:
  [[nodiscard]] std::vector<PortId> of_kind(NodeKind kind) const;
  std::vector<PortId> matching(const std::string& pattern);

  const Fabric& fabric_;
  std::vector<std::pair<std::string, PortId>> names_;  // sorted
  std::unordered_map<std::string, std::vector<PortId>> hosts_;
  std::unordered_map<std::string, std::vector<NodeId>> switches_;
};

// The names of a hostlist or of a list of switch ports. Any other member has none.
std::vector<std::string> listed_names(const config::Member& member);

// One problem for each partition that has members which select no port in any of the fabrics.
std::vector<Problem> unmatched_members(std::span<const Fabric* const> fabrics,
                                       std::span<const config::Partition> partitions);

}  // namespace weft::partitions
