#include "health/context.hpp"

#include <algorithm>

namespace weft::health {

Finding finding_of(Problem what) {
  const CatalogueEntry* entry = what.code.entry();
  return {entry != nullptr && entry->severity ? *entry->severity : Severity::warning,
          std::move(what)};
}

DiagnosisContext::DiagnosisContext(const SubnetEvidence& examined, std::vector<Finding>& findings)
    : DiagnosisContext{examined, examined.fabric, findings} {}

DiagnosisContext::DiagnosisContext(const SubnetEvidence& examined, const Fabric& its_fabric,
                                   std::vector<Finding>& findings)
    : subnet{examined}, fabric{its_fabric}, findings_{findings} {
  for (const Finding& finding : findings) mark_ports(finding);
}

void DiagnosisContext::mark_ports(const Finding& finding) {
  for (const PortId port : ports_of(finding.what)) {
    if (finding.severity != Severity::info) explained_.insert(port);
    if (finding.severity == Severity::error) broken_.insert(port);
  }
}

void DiagnosisContext::add(Severity severity, Problem what, const std::vector<PortId>& ports) {
  if (!ports.empty()) what.ports = fabric.keys(ports);
  findings_.push_back({severity, std::move(what)});
  mark_ports(findings_.back());
}

void DiagnosisContext::add(Problem what, const std::vector<PortId>& ports) {
  Finding finding = finding_of(std::move(what));
  add(finding.severity, std::move(finding.what), ports);
}

void DiagnosisContext::add_unless_explained(Finding finding) {
  const std::vector<PortId> ports = ports_of(finding.what);
  const auto is_covered = [&](PortId port) {
    return finding.severity == Severity::error ? is_broken(port) : is_explained(port);
  };
  if (ports.empty() || !std::ranges::all_of(ports, is_covered))
    add(finding.severity, std::move(finding.what));
}

bool DiagnosisContext::is_broken(PortId port) const {
  return broken_.contains(port) || broken_.contains(fabric[port].peer);
}

bool DiagnosisContext::is_explained(PortId port) const {
  return explained_.contains(port) || explained_.contains(fabric[port].peer);
}

Finding* DiagnosisContext::find(Code code, PortId port) const {
  const auto is_here = [&](PortKey key) {
    const PortId peer = fabric[port].peer;
    return key == fabric.key(port) || (peer != no_port && key == fabric.key(peer));
  };
  const auto found = std::ranges::find_if(findings_, [&](const Finding& finding) {
    return finding.what.code == code &&
           (port == no_port || std::ranges::any_of(finding.what.ports, is_here));
  });
  return found == findings_.end() ? nullptr : &*found;
}

Finding* DiagnosisContext::find_slow_link(PortId port) const {
  for (const Code code : {Code{"link-narrow"}, Code{"link-slow"}, Code{"link-limited"}}) {
    if (Finding* found = find(code, port)) return found;
  }
  return nullptr;
}

std::vector<PortId> DiagnosisContext::ports_of(const Problem& problem) const {
  std::vector<PortId> ports;
  for (const PortKey key : problem.ports) {
    if (const auto port = fabric.find_port(key)) ports.push_back(*port);
  }
  return ports;
}

const NameIndex& DiagnosisContext::names() { return names_ ? *names_ : names_.emplace(fabric); }

PortId DiagnosisContext::master() const {
  const auto found = std::ranges::find(subnet.managers, SmState::master, &SeenSm::state);
  return found == subnet.managers.end() ? no_port : found->port;
}

}  // namespace weft::health
