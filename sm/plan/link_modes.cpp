#include "sm/plan/link_modes.hpp"

#include <string>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "config/link_settings.hpp"
#include "fabric/models.hpp"
#include "fabric/resolve.hpp"
#include "sm/plan/grouped_problems.hpp"

namespace weft::plan {
namespace {

constexpr LinkModes all_link_modes{0xFFFF, 0xFFFF};
constexpr LinkModes only_xdr{0, 1U << raw(Speed::xdr)};

LinkModes modes_above(LinkMode most) {
  const auto bits_above = [](unsigned bit) {
    return static_cast<std::uint16_t>(bit == 0 ? 0 : 0xFFFEU << bit);
  };
  return {bits_above(most.lanes), bits_above(raw(most.speed))};
}

bool can_train_with(LinkModes near, LinkModes far) {
  const LinkModes common = near & far;
  return common.lanes != 0 && common.speeds != 0;
}

}  // namespace

LinkModes LinkRule::wanted(const PortInfo& port) const {
  const LinkModes left_alone = claims_are_believable(port) ? keep : all_link_modes;
  return port.supported.without(left_alone.without(port.enabled)).without(disable);
}

bool LinkRule::is_met_by(const PortInfo& port) const {
  return wanted(port) == (port.enabled & port.supported);
}

bool LinkRule::wants_fdr10(bool enabled) const {
  return !disable.has(Speed::fdr10) && (enabled || !keep.has(Speed::fdr10));
}

LinkRules::LinkRules(const Fabric& fabric, const config::Links& config)
    : fabric_{fabric}, config_{config} {
  if (!config.limits.empty()) take_limits();
  if (config.disable == LinkModes{} && limited_.empty()) return;
  for (const PortId port : fabric.ports()) {
    if (applies_to(port)) check_cable(port);
  }
}

void LinkRules::take_limits() {
  const NameIndex names{fabric_};
  for (const config::LinkLimit& limit : config_.limits) {
    std::vector<PortId> ports;
    for (const auto [node, port] : names.places(limit.port)) {
      if (port != no_port && fabric_[port].number != management_port) ports.push_back(port);
      if (port != no_port || fabric_.is_switch(node)) continue;
      for (const PortId own : fabric_.external_ports(node)) ports.push_back(own);
    }
    if (ports.empty()) {
      unmatched_.push_back(
          {"link-limit-unmatched", "links.limits",
           fmt::format("has {}, which names no port of this subnet", config::to_string(limit)),
           "Give a switch and a port number, such as leaf1:7."});
    }
    for (const PortId port : ports) {
      for (const PortId end : {port, fabric_[port].peer}) {
        if (end != no_port) limited_[end] = limited_[end] | modes_above(limit.most);
      }
    }
  }
}

void LinkRules::check_cable(PortId end) {
  const PortId other = fabric_[end].is_cabled() ? fabric_[end].peer : end;
  if (other < end) return;
  const PortInfo& near = fabric_[end].info;
  const PortInfo& far = fabric_[other].info;
  LinkRule rule = as_configured(end);
  if (rule.disable == LinkModes{} || near.supported.lanes == 0 || far.supported.lanes == 0) return;

  const auto report = [&](std::string fault, std::string cure) {
    const Problem what{"link-setting-unusable", "", std::move(fault), std::move(cure)};
    problems_.push_back(other == end ? at_ports(fabric_, {&end, 1}, what)
                                     : at_cable(fabric_, end, what));
  };
  if (rule.disable.has(Speed::xdr) && (near.enabled | far.enabled).has(Speed::xdr)) {
    if ((near.enabled & far.enabled).has(Speed::xdr)) {
      report("is set not to run at XDR, which Weft cannot disable",
             "Disable it with the vendor's tools.");
    }
    rule = {rule.disable.without(only_xdr), rule.keep | only_xdr};
    adjusted_[end] = adjusted_[other] = rule;
  }
  // Either end may take its new setting while the other refuses.
  if (!can_train_with(rule.wanted(near), rule.wanted(far)) ||
      !can_train_with(rule.wanted(near), far.enabled) ||
      !can_train_with(near.enabled, rule.wanted(far))) {
    report("is left as it is, as its setting could leave it no speed or width to train at",
           "Change links.disable or links.limits. `weft port` shows what each end supports.");
    adjusted_[end] = adjusted_[other] = {.keep = all_link_modes};
  }
}

LinkRule LinkRules::as_configured(PortId port) const {
  const auto limit = limited_.find(port);
  return {limit == limited_.end() ? config_.disable : config_.disable | limit->second,
          config_.keep};
}

LinkRule LinkRules::of(PortId port) const {
  const auto adjusted = adjusted_.find(port);
  return adjusted == adjusted_.end() ? as_configured(port) : adjusted->second;
}

bool LinkRules::applies_to(PortId port) const {
  return fabric_[port].is_cabled() ||
         (limited_.contains(port) && fabric_.is_switch(fabric_[port].node));
}

bool LinkRules::depends_on_fdr10(PortId port) const {
  const auto is_candidate = [&](PortId end) {
    return end == no_port || may_have_fdr10(fabric_.node_of(end).info, fabric_[end].info);
  };
  const PortInfo& info = fabric_[port].info;
  const LinkRule rule = of(port);
  const bool is_affected = rule.disable.has(Speed::fdr10) ||
                           (!rule.keep.has(Speed::fdr10) && claims_are_believable(info));
  const bool is_within_reach =
      (info.link_is_up() && info.mode.speed == Speed::qdr) ||
      (rule.disable != LinkModes{} && rule.wanted(info).best().speed < Speed::fdr);
  return is_affected && is_within_reach && is_candidate(port) && is_candidate(fabric_[port].peer);
}

LinkChanges link_changes(const Fabric& fabric, const config::Links& config,
                         const std::set<PortId>& fdr10_changes, Mood mood) {
  const LinkRules rules{fabric, config};
  LinkChanges all{.changes = rules.unmatched(), .problems = abridged(rules.problems())};
  for (const PortId port : fabric.ports()) {
    if (!rules.applies_to(port)) continue;
    const PortInfo& info = fabric[port].info;
    const LinkRule rule = rules.of(port);
    LinkModes gained = rule.wanted(info).without(info.enabled);
    LinkModes lost = (info.enabled & info.supported).without(rule.wanted(info));
    all.writes += (rule.is_met_by(info) ? 0 : 1) + fdr10_changes.count(port);
    if (fdr10_changes.contains(port))
      (rule.disable.has(Speed::fdr10) ? lost : gained).add(Speed::fdr10);
    std::vector<std::string> parts;
    for (const auto& [verb, modes] : {std::pair{"enable", gained}, std::pair{"disable", lost}}) {
      if (modes != LinkModes{})
        parts.push_back(fmt::format("{} {}", verb, fmt::join(modes.words(), ", ")));
    }
    if (parts.empty()) continue;
    const auto fault =
        fmt::format("{} {}, for when its link next trains",
                    mood == Mood::would ? "would" : "was told to", fmt::join(parts, " and "));
    all.changes.push_back(at_ports(fabric, {&port, 1}, {"link-setting", "", fault}));
  }
  all.changes = abridged(std::move(all.changes));
  return all;
}

}  // namespace weft::plan
