#include "tools/daemon/event_filter.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "fabric/resolve.hpp"

namespace weft {

void EventFilter::declare(Options& options) {
  or_ipoib_address(
      options.list("--node", "NODE", nodes_, "Show only the events of these nodes or ports"));
  options
      .custom(
          "--code", "CODE", [this](const std::string& typed) { add_codes(typed); },
          "Show only the events with these codes, such as link-down,link-up")
      .repeats = true;
  const auto take_severity = [this](const std::string& typed) {
    for (const Severity severity : {Severity::info, Severity::warning, Severity::error}) {
      if (!equal_ignoring_case(typed, to_string(severity))) continue;
      least = severity;
      return;
    }
    refuse_usage("--severity", fmt::format("does not take \"{}\"", typed),
                 "It takes: info, warning, error.");
  };
  options.custom("--severity", "info|warning|error", take_severity,
                 "Show only the events that are at least this grave");
}

void EventFilter::add_codes(const std::string& typed) {
  std::vector<std::string> known;
  for (const CatalogueEntry& entry : codes::catalogue) known.emplace_back(entry.code);
  std::vector<std::string_view> words = split(typed, ", ");
  if (words.empty()) words.emplace_back();
  for (const std::string_view word : words) {
    const std::string code = lower_case(word);
    if (std::ranges::count(known, code) == 0) {
      const auto meant = nearest(code, known);
      refuse_usage(
          "--code", fmt::format("\"{}\" is not a code", word),
          meant ? fmt::format("Did you mean {}?", *meant) : "codes.md in the manual lists them.");
    }
    codes.push_back(code);
  }
}

void EventFilter::add_ports(const Fabric& fabric, const std::string& words) {
  for (const auto [node, named] : resolve_all(fabric, words)) {
    const bool is_whole = named == no_port || fabric[named].number == management_port;
    // What befalls a whole switch befalls each of its ports.
    ports_.insert({fabric[node].guid(), management_port});
    for (const PortId port : fabric.external_ports(node)) {
      if (!is_whole && port != named) continue;
      ports_.insert(fabric.key(port));
      // An event about a cable may have only its other end.
      if (fabric[port].is_cabled() && !(is_whole && fabric.is_switch(node))) {
        ports_.insert(fabric.key(fabric[port].peer));
      }
    }
  }
}

void EventFilter::find_nodes(const Fabric& known, const FabricSource& source, Console& console) {
  std::optional<Fabric> live;
  for (const std::string& words : nodes_) {
    try {
      add_ports(known, words);
    } catch (const Error& unknown) {
      try {
        if (!live) live = source.merged(console);
        add_ports(*live, words);
      } catch (const Error&) {
        if (known.nodes().empty()) throw;
        throw Error{unknown.problem()};
      }
    }
  }
}

bool EventFilter::admits(const control::PastEvent& event) const {
  const auto is_wanted = [this](PortKey port) { return ports_.contains(port); };
  return event.time >= period.since && event.time <= period.until && event.severity >= least &&
         (codes.empty() || std::ranges::count(codes, event.what.code.text()) > 0) &&
         (nodes_.empty() || std::ranges::any_of(event.what.ports, is_wanted));
}

}  // namespace weft
