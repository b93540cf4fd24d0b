#include "sm/watch/topology_checks.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "fabric/names.hpp"
#include "fabric/outline.hpp"
#include "health/checks.hpp"
#include "health/link_kinds.hpp"

namespace weft::watch {
namespace {

// Of all that the checks read.
std::size_t digest_of(const Fabric& fabric, std::span<const KnownSm> managers) {
  std::size_t digest = 0;
  const auto mix = [&](const auto&... values) {
    ((digest = (digest ^ (digest >> 29) ^ static_cast<std::size_t>(values)) * 0x100'0000'01B3),
     ...);
  };
  const std::hash<std::string> hash;
  for (const NodeId id : fabric.nodes()) {
    const Node& node = fabric[id];
    mix(node.guid(), node.info.device_id, node.silent, hash(node.description),
        hash(node.given_name));
  }
  for (const PortId id : fabric.ports()) {
    const Port& port = fabric[id];
    const PortInfo& info = port.info;
    mix(port.peer, port.gap, port.guid, port.duplicate, info.state, info.physical_state,
        info.mode.lanes, info.mode.speed, info.supported.lanes, info.supported.speeds,
        info.enabled.lanes, info.enabled.speeds, info.settings.lids.base, info.settings.lids.lmc,
        info.settings.sm_lid);
  }
  for (const KnownSm& sm : managers) mix(sm.guid, sm.priority, sm.state, sm.answers);
  return digest;
}

std::vector<Finding> findings_on(const Fabric& fabric, const std::string& source,
                                 const std::optional<std::vector<KnownSm>>& managers) {
  std::vector<Finding> findings;
  if (managers) {
    health::SubnetEvidence live{.source = source, .live = true};
    for (const KnownSm& sm : *managers) {
      if (const auto port = fabric.find_port(sm.guid)) {
        live.managers.push_back({*port, sm.answers, sm.priority, sm.state});
      }
    }
    health::DiagnosisContext context{live, fabric, findings};
    health::check_managers(context);
  }
  const bool is_unmanaged = std::ranges::any_of(findings, [](const Finding& one) {
    return one.what.code == "no-sm" || one.what.code == "master-idle";
  });
  health::Evidence evidence;
  evidence.subnets.push_back({.source = source, .fabric = fabric});
  for (Finding& one : health::diagnose(evidence)) {
    if (one.what.code == "port-not-active") {
      if (is_unmanaged) continue;
      // The checks take a fabric without its tables and its SMs for a dump.
      one.what.cure = "The log of the master SM may say why.";
    }
    findings.push_back(std::move(one));
  }
  std::erase_if(findings, [](const Finding& one) { return one.severity == Severity::info; });
  return findings;
}

bool is_turned_off(const PortInfo& info, LinkMode mode) {
  const LinkModes off = info.supported.without(info.enabled);
  return info.enabled != LinkModes{} && (off.has(mode.speed) || off.has_width(mode.lanes));
}

bool blames_cable_for_rate(const Problem& problem) {
  return problem.code == "link-narrow" || problem.code == "link-slow" ||
         problem.code == "link-degraded";
}

// The median rate of this switch's other links to switches, or of those to one of them.
std::optional<Rate> rate_beside(const Fabric& fabric, PortId end, std::optional<NodeId> to) {
  std::vector<Rate> rates;
  for (const PortId other : fabric.cabled_ports(fabric[end].node)) {
    const NodeId far = fabric.far_node(other);
    if (other == end || !fabric.is_switch(far) || far != to.value_or(far)) continue;
    rates.push_back(running_mode(fabric, other).rate());
  }
  if (rates.empty()) return std::nullopt;
  std::ranges::sort(rates);
  return rates[rates.size() / 2];
}

bool is_far_slower_than_parallel_links(const Fabric& fabric, PortId end) {
  // The routes already put less on a link of half the rate.
  constexpr unsigned factor = 4;
  const PortId peer = fabric[end].peer;
  if (peer == no_port || !fabric.node_of(end).is_switch() || !fabric.node_of(peer).is_switch()) {
    return false;
  }
  std::optional<Rate> usual = rate_beside(fabric, end, fabric[peer].node);
  if (!usual) usual = std::max(rate_beside(fabric, end, {}), rate_beside(fabric, peer, {}));
  return usual && factor * raw(running_mode(fabric, end).rate()) <= raw(*usual);
}

}  // namespace

void TopologyChecks::recall(std::span<const SlowedLink> slowed) {
  digest_.reset();
  for (const SlowedLink& link : slowed) links_[link.ends[0]] = {link.ends[1], link.best, true};
}

std::optional<TopologyVerdict> TopologyChecks::run(
    const Fabric& fabric, const std::optional<std::vector<KnownSm>>& managers) {
  const std::size_t digest = digest_of(fabric, managers.value_or(std::vector<KnownSm>{}));
  if (std::exchange(digest_, digest) == digest) return std::nullopt;
  TopologyVerdict verdict{.findings = findings_on(fabric, source_, managers)};
  compare_rates(fabric, verdict);
  for (const Finding& one : verdict.findings) {
    if (!blames_cable_for_rate(one.what) || one.what.ports.empty()) continue;
    const auto end = fabric.find_port(one.what.ports.front());
    if (end && is_far_slower_than_parallel_links(fabric, *end)) {
      verdict.slow_links.push_back(fabric.key(*end));
    }
  }
  return verdict;
}

void TopologyChecks::compare_rates(const Fabric& fabric, TopologyVerdict& verdict) {
  std::map<PortKey, std::size_t> already_slow;
  for (std::size_t i = 0; i < verdict.findings.size(); ++i) {
    const Problem& problem = verdict.findings[i].what;
    if (!blames_cable_for_rate(problem) && problem.code != "link-limited") continue;
    for (const PortKey port : problem.ports) already_slow.emplace(port, i);
  }
  const std::vector<PortId> cables = fabric.cables();
  for (const PortId end : cables) {
    const PortId peer = fabric[end].peer;
    const LinkMode mode = running_mode(fabric, end);
    if (mode.rate() == Rate{}) continue;
    const PortKey far = std::max(fabric.key(end), fabric.key(peer));
    KnownLink& link = links_[std::min(fabric.key(end), fabric.key(peer))];
    link.is_slowed = link.far == far && health::is_slower(mode, link.best) &&
                     !is_turned_off(fabric[end].info, link.best) &&
                     !is_turned_off(fabric[peer].info, link.best);
    if (!link.is_slowed) {
      link = {far, mode};
      continue;
    }
    const std::string before = fmt::format("{} ({})", link.best, link.best.rate());
    if (const auto found = already_slow.find(far); found != already_slow.end()) {
      verdict.findings[found->second].what.fault += ". Before, it ran at " + before;
      continue;
    }
    verdict.findings.push_back(
        {Severity::warning,
         {"link-degraded", cable_name(fabric, end),
          fmt::format("came back at {} ({}), after it had run at {}", mode, mode.rate(), before),
          std::string{health::cable_cure}, fabric.keys({end, peer})}});
  }
  // Links that are down are remembered, but not those of every node that there has ever been.
  constexpr std::size_t most_absent_links = 20'000;
  if (links_.size() > cables.size() + most_absent_links) {
    std::erase_if(links_, [&](const auto& entry) {
      return !fabric.find_port(entry.first) || !fabric.find_port(entry.second.far);
    });
  }
  for (const auto& [near, link] : links_) {
    if (link.is_slowed) verdict.slowed.push_back({{near, link.far}, link.best});
  }
}

}  // namespace weft::watch
