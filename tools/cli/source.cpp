#include "tools/cli/source.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "fabric/dump.hpp"
#include "fabric/name_map.hpp"
#include "fabric/names.hpp"
#include "fabric/resolve.hpp"

namespace weft {
namespace {

Fabric merged(const std::vector<SeenSubnet>& subnets) {
  std::vector<const Fabric*> fabrics;
  for (const SeenSubnet& subnet : subnets) fabrics.push_back(&subnet.fabric);
  return merge(fabrics);
}

void warn_of_problems(const SeenSubnet& subnet, Console& console) {
  for (const Problem& problem : subnet.problems) console.warn(problem);
}

[[noreturn]] void refuse_several(const std::vector<const SeenSubnet*>& subnets,
                                 const std::vector<std::string>& nodes) {
  std::vector<std::string> choices;
  for (const SeenSubnet* subnet : subnets) {
    choices.push_back(subnet->source);
    if (nodes.empty()) continue;
    const NodeId node = places_named(subnet->fabric, nodes.back()).front().node;
    choices.back().insert(0, name_of(subnet->fabric, node) + " from ");
  }
  throw Error{{.code = "subnet-ambiguous",
               .place = nodes.empty() ? "" : fmt::format("\"{}\"", nodes.back()),
               .fault = fmt::format("{} {} subnets: {}", nodes.empty() ? "there are" : "is in",
                                    subnets.size(), fmt::join(choices, "; ")),
               .cure = subnets.front()->ca.empty() ? "Give one --from file."
                                                   : "Choose one with --ca and --port."}};
}

}  // namespace

void FabricSource::declare(Options& options) {
  options.list("--from", "FILE", files,
               "Read a dump (ibnetdiscover's or JSON; - is standard input), not the live fabric");
  declare_live(options);
}

void FabricSource::declare_live(Options& options) {
  options.text("-C,--ca", "NAME", ca, "Use only this local adapter");
  options.number("-P,--port", port, "Use only the local port of this number", {1, 254});
  options.number("--m-key", m_key, "The M_Key, if the subnet is protected by one");
  options.text("--node-name-map", "FILE", name_map, "Name nodes from lines of: GUID \"name\"");
}

std::vector<SeenSubnet> FabricSource::subnets(Console& /*console*/) const {
  if (!is_live() && (!ca.empty() || port)) {
    refuse_usage("--from", "reads a dump, so no local port is used", "Leave out --ca and --port.");
  }
  const NameMap names = name_map.empty() ? NameMap{} : read_name_map(name_map);
  std::vector<SeenSubnet> seen;
  if (is_live()) refuse_usage("--from", "is needed", "Name a dump.");
  for (const std::string& file : files) {
    Dump dump = read_dump(file);
    seen.push_back(
        {.source = file, .fabric = std::move(dump.fabric), .problems = std::move(dump.problems)});
  }
  if (!names.empty()) {
    for (SeenSubnet& subnet : seen) subnet.fabric = renamed(subnet.fabric, names);
  }
  return seen;
}

Fabric FabricSource::picture(Console& console) const {
  std::vector<SeenSubnet> seen = subnets(console);
  for (const SeenSubnet& subnet : seen) warn_of_problems(subnet, console);
  return seen.size() == 1 ? std::move(seen.front().fabric) : merged(seen);
}

SeenSubnet FabricSource::subnet_with(const std::vector<std::string>& nodes,
                                     Console& console) const {
  std::vector<SeenSubnet> seen = subnets(console);
  std::vector<const SeenSubnet*> fitting;
  for (const SeenSubnet& subnet : seen) {
    const auto is_here = [&](const std::string& node) {
      return !places_named(subnet.fabric, node).empty();
    };
    if (std::ranges::all_of(nodes, is_here)) fitting.push_back(&subnet);
  }
  if (fitting.size() > 1) refuse_several(fitting, nodes);
  if (fitting.empty()) {
    for (const SeenSubnet& subnet : seen) warn_of_problems(subnet, console);
    const Fabric whole = merged(seen);
    for (const std::string& node : nodes) resolve_all(whole, node);
    throw Error{{.code = "subnets-differ",
                 .place = fmt::format("{}", fmt::join(nodes, " and ")),
                 .fault = "are in different subnets",
                 .cure = "Hosts do not forward, so only nodes of one subnet have an RDMA path."}};
  }
  warn_of_problems(*fitting.front(), console);
  return std::move(seen[fitting.front() - seen.data()]);
}

}  // namespace weft
