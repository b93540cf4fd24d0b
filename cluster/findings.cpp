#include "cluster/findings.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "fabric/arguments.hpp"
#include "fabric/hosts.hpp"
#include "fabric/names.hpp"

namespace weft::cluster {
namespace {

std::vector<PortId> ports_of(const Cluster& cluster, const Member& host) {
  return cabled_ports(cluster.cabling, Host{.adapters = host.adapters});
}

std::vector<PortId> far_ends_of(const Cluster& cluster, const Member& host) {
  std::vector<PortId> ends = ports_of(cluster, host);
  for (PortId& end : ends) end = cluster.cabling[end].peer;
  return ends;
}

bool is_on_host(const Cluster& cluster, PortId port, HostState state) {
  const Member* host = cluster.host_of(port);
  return host != nullptr && host->state == state;
}

// Hosts' clocks may differ, so a loss can seem to lie in the future.
std::string how_long_ago(WallTime then, WallTime now) {
  constexpr WallTime::duration longest = std::chrono::years{100};
  return age_in_words(std::clamp(now - then, WallTime::duration{}, longest)) + " ago";
}

std::string forget_command(const Cluster& cluster, const Member& host) {
  const bool is_unique = std::ranges::count(cluster.hosts, host.name, &Member::name) == 1;
  const bool is_named = !usable_host_name(cluster.cabling[host.adapters.front()]).empty();
  return fmt::format(
      "`weft forget {}`",
      is_unique && is_named ? host.name : argument_for(cluster.cabling, host.adapters.front()));
}

Finding lost_host(const Cluster& cluster, const Member& host, WallTime now) {
  std::vector<PortId> ports = far_ends_of(cluster, host);
  const std::string neighbours = names_of(cluster.cabling, ports);
  WallTime last{};
  for (const PortId port : ports_of(cluster, host)) {
    last = std::max(last, cluster.cable_at(port)->lost.value_or(last));
    ports.push_back(port);
  }
  return {Severity::error,
          {"host-lost", host.name,
           fmt::format("lost all its links {}, to {}", how_long_ago(last, now), neighbours),
           fmt::format("Check that it has power, and that its adapter's driver is loaded. If it is "
                       "gone for good, run {}.",
                       forget_command(cluster, host)),
           cluster.cabling.keys(ports)}};
}

Finding lost_cable(const Cluster& cluster, const Cable& cable, WallTime now) {
  const Fabric& cabling = cluster.cabling;
  std::string fault = "lost its link " + how_long_ago(cable.lost.value_or(now), now);
  std::string cure = "Check that the cable is seated at both ends.";
  std::string hosts = ", though both of its hosts are up";
  for (const PortId end : cable.ends) {
    if (is_on_host(cluster, end, HostState::unseen)) {
      const std::string& name = cluster.host_of(end)->name;
      hosts = fmt::format("; {} cannot be seen in any other way, so it may be off", name);
      cure =
          fmt::format("Check that {} has power, and that the cable is seated at both ends.", name);
    } else if (cabling[end].info.physical_state == PhysicalState::disabled) {
      cure = fmt::format("{} is Disabled: run `weft port {}:{} --enable` on its host.",
                         name_of(cabling, end), cluster.device_of(end), cabling[end].number);
    }
  }
  cure += fmt::format(" If it is gone for good, run `weft forget {}`.",
                      argument_for(cabling, cable.ends[0]));
  return {Severity::error,
          {"cable-lost", cable_name(cabling, cable.ends[0]), fault + hosts, cure,
           cabling.keys({cable.ends[0], cable.ends[1]})}};
}

Finding gap_at(const Cluster& cluster, const Member& host) {
  Problem gap{"cluster-gap", host.name, "runs no subnet manager",
              "Run weftd there to close the gap.", cluster.cabling.keys(ports_of(cluster, host))};
  if (host.contact == Contact::answers) {
    gap.fault = "has sent no record that this weftd can use";
    gap.cure = fmt::format(
        "If that lasts, give all hosts one version of Weft. A cluster may have "
        "up to {} hosts.",
        most_hosts);
  } else if (host.runs_sm && host.contact == Contact::untrusted) {
    gap.fault = "runs a weftd that has other keys or another secret";
    gap.cure = "Give every host the same [keys].";
  } else if (host.runs_sm) {
    gap.fault = "runs another subnet manager, such as OpenSM or an older weftd";
  }
  gap.fault += ", so only its cables to hosts that report are known";
  return {Severity::info, gap};
}

void add_host_gap(const Cluster& cluster, const Member& host, std::vector<Finding>& findings) {
  const std::vector<PortId> ports = ports_of(cluster, host);
  const auto is_lost = [&](PortId port) {
    return cluster.cable_at(port)->state == CableState::lost;
  };
  if (host.state == HostState::no_weftd) {
    findings.push_back(gap_at(cluster, host));
  } else if (host.state == HostState::stopped) {
    findings.push_back(
        {Severity::warning,
         {"weftd-stopped", host.name,
          "still has a link, but its weftd has stopped or hangs, so its cables have no standby SM",
          fmt::format("Run `systemctl restart weftd` there. If it is to run no weftd, run {}.",
                      forget_command(cluster, host)),
          cluster.cabling.keys(ports)}});
  } else if (host.state == HostState::unseen && std::ranges::none_of(ports, is_lost)) {
    findings.push_back({Severity::info,
                        {"host-unseen", host.name,
                         "cannot be seen from here: no host that reports has a link to it",
                         fmt::format("Ask on that host. If it is gone for good, run {}.",
                                     forget_command(cluster, host)),
                         cluster.cabling.keys(ports)}});
  }
}

void add_shared_prefixes(const Cluster& cluster, std::vector<Finding>& findings) {
  std::map<std::uint64_t, std::vector<PortId>> by_prefix;
  for (const Cable& cable : cluster.cables) {
    if (cable.master == no_port || cable.health != "up") continue;
    by_prefix[cluster.cabling[cable.master].info.settings.prefix].push_back(cable.master);
  }
  for (const auto& [prefix, ports] : by_prefix) {
    if (ports.size() < 2) continue;
    findings.push_back(
        {Severity::info,
         {"prefix-shared", counted(ports.size(), "cable"),
          fmt::format("have the same prefix {:#018x}, so programs such as MPI cannot tell which "
                      "ports reach each other",
                      prefix),
          "Give each its own: `weftd --subnet-prefix auto` on every host does.",
          cluster.cabling.keys(ports)}});
  }
}

}  // namespace

std::string age_in_words(Duration age) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(age).count();
  if (age < 2min) return fmt::format("{} s", seconds);
  if (age < 2h) return fmt::format("{} min", seconds / 60);
  return age < 48h ? fmt::format("{} h", seconds / 3600) : fmt::format("{} days", seconds / 86400);
}

std::vector<Finding> losses(const Cluster& cluster, WallTime now) {
  std::vector<Finding> findings;
  for (const Member& host : cluster.hosts) {
    if (host.state == HostState::lost) findings.push_back(lost_host(cluster, host, now));
  }
  const auto is_on_lost_host = [&](PortId end) {
    return is_on_host(cluster, end, HostState::lost);
  };
  for (const Cable& cable : cluster.cables) {
    if (cable.state == CableState::lost && std::ranges::none_of(cable.ends, is_on_lost_host)) {
      findings.push_back(lost_cable(cluster, cable, now));
    }
  }
  return findings;
}

std::vector<Finding> gaps(const Cluster& cluster) {
  std::vector<Finding> findings;
  for (const Member& host : cluster.hosts) add_host_gap(cluster, host, findings);
  for (const Cable& cable : cluster.cables) {
    const bool says_why = std::ranges::any_of(cluster.problems, [&](const Problem& problem) {
      const std::vector<PortKey> ends = cluster.cabling.keys({cable.ends[0], cable.ends[1]});
      return std::ranges::find_first_of(problem.ports, ends) != problem.ports.end();
    });
    const bool is_ready = cable.master != no_port && cable.health == "up";
    if (cable.state != CableState::up || is_ready || says_why) continue;
    findings.push_back(
        {Severity::warning,
         {"not-ready", cable_name(cluster.cabling, cable.ends[0]),
          cable.master == no_port ? "has no master yet"
                                  : "has a subnet that weftd reports as " + cable.health,
          "If that lasts, `weft events` on its hosts says why.",
          cluster.cabling.keys({cable.ends[0], cable.ends[1]})}});
  }
  add_shared_prefixes(cluster, findings);
  return findings;
}

}  // namespace weft::cluster
