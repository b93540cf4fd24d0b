#include "health/silences.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "fabric/resolve.hpp"

namespace weft::health {
namespace {

std::optional<std::chrono::year_month_day> parse_day(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, "-");
  if (parts.size() != 3 || parts[0].size() != 4 || parts[1].size() > 2 || parts[2].size() > 2) {
    return std::nullopt;
  }
  const auto number = [&](int index) {
    return static_cast<int>(parse_number(parts[index]).value_or(0));
  };
  const auto day = std::chrono::year{number(0)} / number(1) / number(2);
  return day.ok() && number(0) > 0 ? std::optional{day} : std::nullopt;
}

std::string_view take_word(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find_first_of(" \t"));
  line = trimmed(line.substr(word.size()));
  return word;
}

SilencedPlace place_in(const Evidence& evidence, const std::string& typed) {
  SilencedPlace place{typed};
  for (const SubnetEvidence& subnet : evidence.subnets) {
    place.add_ports(subnet.fabric, NameIndex{subnet.fabric});
  }
  if (!evidence.host) return place;
  for (const LocalPortEvidence& local : evidence.host->ports) place.add_local_port(local.port);
  return place;
}

}  // namespace

SilencedPlace::SilencedPlace(const std::string& typed) : typed_{typed}, names_{lower_case(typed)} {}

void SilencedPlace::add_ports(const Fabric& fabric, const NameIndex& names) {
  if (typed_.empty()) return;
  for (const auto [node, named] : names.places(typed_)) {
    if (named == no_port) ports_.insert(fabric.key(fabric[node].first_port));
    for (const PortId port : fabric.external_ports(node)) {
      if (named == no_port || named == port) ports_.insert(fabric.key(port));
    }
  }
}

void SilencedPlace::add_local_port(const mad::LocalPort& port) {
  const auto& [adapter, number] = port.device;
  if (typed_ == adapter || typed_ == fmt::format("{}:{}", adapter, number))
    names_.insert(lower_case(name_of(port)));
}

bool SilencedPlace::has(const Problem& problem) const {
  return typed_.empty() || names_.contains(lower_case(problem.place)) ||
         std::ranges::any_of(problem.ports, [&](PortKey key) { return ports_.contains(key); });
}

std::vector<Silence> parse_silences(std::string_view text, const std::string& name) {
  std::vector<Silence> silences;
  std::size_t number = 0;
  for (std::string_view line : lines_of(text)) {
    ++number;
    line = trimmed(line.substr(0, line.find('#')));
    if (line.empty()) continue;
    const auto day = parse_day(take_word(line));
    const std::string code = lower_case(take_word(line));
    if (!day || code.empty()) {
      throw Error{{"bad-silence", fmt::format("{}:{}", name, number),
                   day ? "has no code after its date" : "does not start with a date",
                   "Write the last day, a code and a place: 2031-03-09 link-narrow leaf3:7"}};
    }
    if (line.size() > 1 && (line.front() == '"' || line.front() == '\'') &&
        line.back() == line.front()) {
      line = line.substr(1, line.size() - 2);
    }
    silences.push_back({*day, code, std::string{line}});
  }
  return silences;
}

std::vector<Finding> take_silenced(std::vector<Finding>& findings, const Evidence& evidence,
                                   std::span<const Silence> silences,
                                   std::chrono::year_month_day today) {
  std::vector<Finding> silenced;
  for (const Silence& silence : silences) {
    if (silence.last_day < today) continue;
    const SilencedPlace place = place_in(evidence, silence.place);
    const auto covered = [&](const Finding& finding) {
      return finding.what.code == silence.code && place.has(finding.what);
    };
    std::ranges::copy_if(findings, std::back_inserter(silenced), covered);
    std::erase_if(findings, covered);
  }
  return silenced;
}

}  // namespace weft::health
