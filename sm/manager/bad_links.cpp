#include "sm/manager/bad_links.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fabric/names.hpp"
#include "fabric/outline.hpp"
#include "sm/manager/sm_context.hpp"
#include "sm/plan/grouped_problems.hpp"

namespace weft::sm {
namespace {

// The links between switches that are left without those that are avoided or drained.
class LinksInUse {
 public:
  // `also_out` is left out as well.
  explicit LinksInUse(const SmContext& context, PortId also_out = no_port)
      : fabric_{*context.fabric()},
        out_(fabric_.ports().size()),
        part_of_(fabric_.switches().size()) {
    std::set<PortKey> places = context.flapping_links.avoided(context.now());
    places.insert(context.stored().drained.begin(), context.stored().drained.end());
    for (const PortKey place : places) {
      if (const auto port = fabric_.find_port(place)) out_[raw(*port)] = true;
    }
    if (also_out != no_port) out_[raw(also_out)] = true;
    for (const NodeId start : fabric_.switches()) {
      if (!part_of_[raw(start)]) mark_part(start);
    }
  }

  // Why a link that is left out has to be in the routes after all, if it has.
  [[nodiscard]] std::optional<std::string> why_needed(PortId end, unsigned most_percent) const {
    if (part_of_[raw(fabric_[end].node)] != part_of_[raw(fabric_.far_node(end))]) {
      return "it is the only way between its switches";
    }
    for (const PortId side : {end, fabric_[end].peer}) {
      if (!takes_too_much(side, most_percent)) continue;
      return fmt::format("{} would lose more than {}% of its capacity toward other switches",
                         name_of(fabric_, fabric_[side].node), most_percent);
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] bool leads_to_switch(PortId end) const {
    if (!fabric_[end].is_cabled()) return false;
    const NodeId far = fabric_.far_node(end);
    return fabric_.is_switch(far) && far != fabric_[end].node && link_is_active(fabric_, end);
  }

  [[nodiscard]] bool is_out(PortId end) const {
    const auto has = [&](PortId port) {
      return out_[raw(port)] || out_[raw(fabric_.end_port_of(port))];
    };
    return has(end) || has(fabric_[end].peer);
  }

  void mark_part(NodeId start) {
    std::vector<NodeId> queue{start};
    part_of_[raw(start)] = start;
    for (std::size_t head = 0; head < queue.size(); ++head) {
      for (const PortId exit : fabric_.external_ports(queue[head])) {
        if (!leads_to_switch(exit) || part_of_[raw(fabric_.far_node(exit))] || is_out(exit))
          continue;
        part_of_[raw(queue.emplace_back(fabric_.far_node(exit)))] = start;
      }
    }
  }

  [[nodiscard]] bool takes_too_much(PortId end, unsigned most_percent) const {
    std::uint64_t all = 0;
    std::uint64_t lost = 0;
    for (const PortId port : fabric_.cabled_ports(fabric_[end].node)) {
      if (!leads_to_switch(port)) continue;
      const std::uint64_t rate = std::max(raw(running_mode(fabric_, port).rate()), 1U);
      all += rate;
      lost += is_out(port) ? rate : 0;
    }
    return 100 * lost > most_percent * all;
  }

  const Fabric& fabric_;
  std::vector<bool> out_;
  std::vector<std::optional<NodeId>> part_of_;  // the first switch of those that are joined to each
};

std::optional<PortId> find_switch_link(const Fabric& fabric, PortKey key) {
  const auto end = fabric.find_port(key);
  if (!end || !fabric[*end].is_cabled() || !fabric.node_of(*end).is_switch() ||
      !fabric.is_switch(fabric.far_node(*end)) || !link_is_active(fabric, *end)) {
    return std::nullopt;
  }
  return end;
}

std::string hold_in_words(Duration hold) {
  return hold >= 2min ? fmt::format("{} minutes", hold / 1min) : fmt::format("{} s", hold / 1s);
}

void report_kept(SmContext& context, PortId end, const std::string& why) {
  const Fabric& fabric = *context.fabric();
  if (!context.flapping_links.note_kept(fabric, end)) return;
  context.report(Severity::info,
                 plan::at_cable(fabric, std::min(end, fabric[end].peer),
                                {"link-kept", "", "is bad, but stays in the routes, as " + why}));
}

}  // namespace

bool note_bad_link(SmContext& context, const BadLink& link) {
  const Fabric& fabric = *context.fabric();
  const config::Monitoring& config = context.config()->monitoring;
  FlappingLinks& held = context.flapping_links;
  const auto end = find_switch_link(fabric, link.end);
  if (!end || !config.avoid_bad_links) return false;
  if (link.reason == BadLink::Reason::no_longer_slow) {
    return held.release_bad(fabric, *end, context.now());
  }
  if (held.extend_bad(fabric, *end, context.now())) return false;
  if (const auto why = LinksInUse{context, *end}.why_needed(*end, config.max_avoided_percent)) {
    report_kept(context, *end, *why);
    return false;
  }
  const Duration hold = held.next_bad_hold(fabric, *end, link.first_hold, context.now());
  const std::string fault =
      link.reason == BadLink::Reason::slow
          ? "is far slower than its parallel links, so routes avoid it until it trains again"
          : "keeps counting errors, so routes avoid it until they have been low for " +
                hold_in_words(hold);
  const Problem problem = plan::at_cable(
      fabric, *end,
      {"link-avoided", "", fault, "Reseat or replace the cable, and the routes return to it."});
  held.hold_bad(fabric, *end, problem, hold, context.now());
  context.report(Severity::info, problem);
  return true;
}

void review_bad_links(SmContext& context) {
  const Fabric& fabric = *context.fabric();
  const config::Monitoring& config = context.config()->monitoring;
  FlappingLinks& held = context.flapping_links;
  std::optional<LinksInUse> in_use;
  for (const PortKey cable : held.bad(context.now())) {
    const auto end = find_switch_link(fabric, cable);
    if (!end) continue;
    // Other links may have failed, or been drained, since this one was taken out.
    if (!in_use) in_use.emplace(context);
    const auto why = in_use->why_needed(*end, config.max_avoided_percent);
    if (!why && config.avoid_bad_links) continue;
    held.release_bad(fabric, *end, context.now());
    in_use.reset();
    if (why && config.avoid_bad_links) report_kept(context, *end, *why);
  }
  for (Problem& problem : held.take_ended_bad(context.now())) {
    context.report(Severity::info,
                   {"link-retried", std::move(problem.place), "is no longer avoided as a bad link",
                    "", std::move(problem.ports)});
  }
}

}  // namespace weft::sm
