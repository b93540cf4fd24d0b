#include "tools/lab/cluster_wait.hpp"

#include <algorithm>

#include "tools/cli/cluster_source.hpp"

namespace weft::lab {
namespace {

bool shows_change(const cluster::Cluster& view, PortKey key, bool plugged) {
  const auto port = view.cabling.find_port(key);
  const cluster::Member* host = port ? view.host_of(*port) : nullptr;
  if (host == nullptr || host->state == cluster::HostState::unseen) return true;
  const cluster::Cable* cable = view.cable_at(*port);
  if (cable == nullptr || cable->state != cluster::CableState::up) return !plugged;
  return plugged && host->state == cluster::HostState::up && cable->master != no_port &&
         cable->standby != no_port && (cable->health == "up" || cable->health == "degraded");
}

}  // namespace

void wait_for_cluster(std::span<const LabHost> hosts, std::span<const PortKey> ports, bool plugged,
                      const std::function<void(Duration)>& pause, Console& console) {
  const auto has_caught_up = [&](const LabHost& host) {
    if (const auto view = cluster_if_any(host.socket())) {
      return std::ranges::all_of(ports,
                                 [&](PortKey port) { return shows_change(*view, port, plugged); });
    }
    const auto is_own = [&](PortKey port) { return std::ranges::count(host.adapters, port.node); };
    return !plugged || std::ranges::none_of(ports, is_own);
  };
  const Time deadline = Time::clock::now() + 30s;
  for (const LabHost& host : hosts) {
    while (!has_caught_up(host)) {
      if (Time::clock::now() > deadline) {
        return console.note(
            fmt::format("The weftd on {} has not caught up with the cables.", host.name));
      }
      pause(50ms);
    }
  }
}

}  // namespace weft::lab
