#include "tools/cli/cluster_view.hpp"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "fabric/names.hpp"
#include "tools/cli/fabric_view.hpp"

namespace weft {
namespace {

const char* host_state_in_words(cluster::HostState state) {
  return std::array{"up", "no weftd", "weftd stopped", "lost", "unseen"}.at(raw(state));
}

// " (1 lost, 2 unseen)", or nothing.
template <typename Item, typename State>
std::string those_not_up(const std::vector<Item>& items,
                         std::initializer_list<std::pair<State, const char*>> states) {
  std::vector<std::string> parts;
  for (const auto& [state, words] : states) {
    if (const auto count = std::ranges::count(items, state, &Item::state); count > 0) {
      parts.push_back(fmt::format("{} {}", count, words));
    }
  }
  return parts.empty() ? "" : fmt::format(" ({})", fmt::join(parts, ", "));
}

}  // namespace

Styled state_cell(const cluster::Cluster& cluster, PortId port) {
  const cluster::Cable* cable = cluster.cable_at(port);
  if (cable == nullptr || cable->state == cluster::CableState::up) {
    return state_cell(cluster.cabling, port);
  }
  return cable->state == cluster::CableState::lost ? Styled{"Lost", Style::bad}
                                                   : Styled{"Unseen", Style::faint};
}

Styled master_cell(const cluster::Cluster& cluster, PortId port) {
  const cluster::Cable* cable = cluster.cable_at(port);
  if (cable == nullptr || cable->master == no_port) return {"-", Style::faint};
  const cluster::Member* host = cluster.host_of(cable->master);
  return host != nullptr ? host->name : name_of(cluster.cabling, cable->master);
}

Styled state_cell(const cluster::Member& host) {
  constexpr std::array styles{Style::good, Style::faint, Style::warning, Style::bad, Style::faint};
  return {host_state_in_words(host.state), styles.at(raw(host.state))};
}

void add_cable_fields(const cluster::Cluster& cluster, PortId port, Json& object) {
  const cluster::Cable* found = cluster.cable_at(port);
  const cluster::Cable cable = found != nullptr ? *found : cluster::Cable{};
  object.set("cable", found != nullptr ? Json(to_string(cable.state)) : Json{})
      .set("master", port_json(cluster.cabling, cable.master))
      .set("standby", port_json(cluster.cabling, cable.standby))
      .set("health", cable.health.empty() ? Json{} : Json(cable.health))
      .set("lost", cable.lost);
}

std::string summary_of(const cluster::Cluster& cluster) {
  using cluster::CableState;
  using cluster::HostState;
  return fmt::format(
      "{}{}, {}{}", counted(cluster.hosts.size(), "host"),
      those_not_up<cluster::Member, HostState>(cluster.hosts,
                                               {{HostState::lost, "lost"},
                                                {HostState::unseen, "unseen"},
                                                {HostState::stopped, "whose weftd has stopped"},
                                                {HostState::no_weftd, "without weftd"}}),
      counted(cluster.cables.size(), "cable"),
      those_not_up<cluster::Cable, CableState>(
          cluster.cables, {{CableState::lost, "lost"}, {CableState::unseen, "unseen"}}));
}

std::vector<std::string> remarks_on(const cluster::Cluster& cluster) {
  constexpr std::array words{
      "", "does not report, so only its cables to the hosts that do are known",
      "has a weftd that has stopped, so only its links to the hosts that report are known",
      "has lost all its links", "cannot be seen from here"};
  std::vector<std::string> remarks;
  for (const cluster::Member& host : cluster.hosts) {
    if (host.state == cluster::HostState::up) continue;
    remarks.push_back(fmt::format("{} {}.", host.name, words.at(raw(host.state))));
  }
  if (!cluster.switched.empty()) {
    remarks.push_back(fmt::format("The switches behind {} are not shown.",
                                  names_of(cluster.cabling, cluster.switched, 4)));
  }
  return remarks;
}

void print_summary(const cluster::Cluster& cluster, Console& console) {
  console.line({summary_of(cluster), Style::faint});
  for (const std::string& remark : remarks_on(cluster)) console.line(remark);
  const std::string remark = subnets_remark(cluster.cabling);
  if (!remark.empty()) console.line(remark);
}

}  // namespace weft
