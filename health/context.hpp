// What a check of one subnet works with: the evidence, and the findings of the checks before it.
#pragma once

#include <optional>
#include <set>

#include "fabric/resolve.hpp"
#include "health/evidence.hpp"

namespace weft::health {

// With the severity that the catalogue gives its code.
Finding finding_of(Problem what);

class DiagnosisContext {
 public:
  // `findings` may already hold those of earlier checks.
  DiagnosisContext(const SubnetEvidence& examined, std::vector<Finding>& findings);
  // The same, for evidence whose fabric is kept elsewhere.
  DiagnosisContext(const SubnetEvidence& examined, const Fabric& its_fabric,
                   std::vector<Finding>& findings);

  // `ports`, if any are given, become the problem's.
  void add(Severity severity, Problem what, const std::vector<PortId>& ports = {});
  void add(Problem what, const std::vector<PortId>& ports = {});
  // Adds nothing if all the problem's ports are explained. Only an error explains an error.
  void add_unless_explained(Finding finding);

  // A warning or an error names this port or its cable.
  [[nodiscard]] bool is_explained(PortId port) const;
  // An error does. A slow cable explains no missing route or key.
  [[nodiscard]] bool is_broken(PortId port) const;
  // The first finding with this code, at this port or its cable if one is given.
  [[nodiscard]] Finding* find(Code code, PortId port = no_port) const;
  [[nodiscard]] bool has(Code code, PortId port = no_port) const {
    return find(code, port) != nullptr;
  }
  // The finding that this cable is narrow, slow or limited by a setting.
  [[nodiscard]] Finding* find_slow_link(PortId port) const;
  // Those of the problem's ports that are in this subnet.
  [[nodiscard]] std::vector<PortId> ports_of(const Problem& problem) const;
  // no_port if there is none.
  [[nodiscard]] PortId master() const;
  // For the commands in cures. It is made when it is first needed.
  [[nodiscard]] const NameIndex& names();

  const SubnetEvidence& subnet;
  const Fabric& fabric;

 private:
  void mark_ports(const Finding& finding);

  std::vector<Finding>& findings_;
  std::set<PortId> explained_, broken_;
  std::optional<NameIndex> names_;
};

}  // namespace weft::health
