#include "tools/cli/source.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include <fcntl.h>
#include <fmt/ranges.h>

#include "base/descriptor.hpp"
#include "base/process.hpp"
#include "fabric/draft.hpp"
#include "fabric/formats/dump.hpp"
#include "fabric/given_names.hpp"
#include "fabric/names.hpp"
#include "fabric/outline.hpp"
#include "fabric/resolve.hpp"
#include "fabric/subnets.hpp"
#include "host/ipoib.hpp"
#include "tools/cli/cluster_source.hpp"
#include "tools/cli/daemon_target.hpp"
#include "tools/cli/fabric_view.hpp"
#include "tools/cli/live_subnet.hpp"

namespace weft {
namespace {

std::vector<Problem> discovery_gaps(const Fabric& fabric) {
  std::vector<Problem> problems;
  const auto add = [&](PortId port, std::string fault) {
    problems.push_back({"fabric-incomplete", name_of(fabric, port), std::move(fault),
                        "Run `weft doctor` for details.", fabric.keys({port})});
  };
  for (const PortId port : fabric.ports()) {
    if (fabric[port].gap == Gap::none) continue;
    add(port, "has a link, but its far end is not shown " + far_end_cell(fabric, port).text);
  }
  const PortId origin = fabric.origin();
  if (origin != no_port && !fabric[origin].info.link_is_up() && fabric.switches().empty()) {
    add(origin, "has no link, so nothing else can be seen from it");
  }
  return problems;
}

std::vector<mad::LocalPort> ports_to_discover_from(const mad::PortChoice& choice) {
  const mad::LocalHost host = mad::list_local_ports();
  std::vector<mad::LocalPort> ports = mad::fit_ports(host, choice);
  if (ports.empty()) throw Error{mad::why_none_fit(host, choice)};
  const auto has_link = [](const mad::LocalPort& port) { return port.state >= PortState::init; };
  if (std::ranges::any_of(ports, has_link)) std::erase_if(ports, std::not_fn(has_link));
  return ports;
}

// A local port that cannot be used is reported, and discovery goes on from the others.
std::vector<SeenSubnet> discover_subnets(const FabricSource& source, Console& console) {
  std::vector<SeenSubnet> seen;
  std::vector<Problem> failures;
  for (const mad::LocalPort& port : ports_to_discover_from(source.port_choice())) {
    const auto has_it = [&](const SeenSubnet& subnet) {
      const auto found = subnet.fabric.find_port(port.guid);
      return found && subnet.fabric[*found].is_cabled();
    };
    if (std::ranges::any_of(seen, has_it)) continue;
    try {
      auto live = std::make_shared<LiveSubnet>(port, source.m_key);
      Fabric fabric = live->discover(console);
      std::vector<Problem> problems = discovery_gaps(fabric);
      seen.push_back({name_of(port), port.device.adapter, port.device.number, std::move(fabric),
                      std::move(problems), std::move(live)});
    } catch (const Error& error) {
      failures.push_back(error.problem());
    }
  }
  if (seen.empty()) throw Error{failures.front()};
  seen.front().problems.insert(seen.front().problems.end(), failures.begin(), failures.end());
  return seen;
}

// A dump may hold several subnets, each with its own LIDs. Its problems stay with the first.
std::vector<SeenSubnet> with_dumps_split(std::vector<SeenSubnet> all) {
  std::vector<SeenSubnet> subnets;
  for (SeenSubnet& seen : all) {
    if (seen.live || count_subnets(seen.fabric) < 2) {
      subnets.push_back(std::move(seen));
      continue;
    }
    for (Fabric& part : split_into_subnets(seen.fabric)) {
      subnets.push_back({.source = seen.source,
                         .fabric = std::move(part),
                         .problems = std::exchange(seen.problems, {})});
    }
  }
  return subnets;
}

// Those that have all the nodes. An adapter may be in several, and its port then tells them apart.
std::vector<const SeenSubnet*> subnets_having(const std::vector<SeenSubnet>& subnets,
                                              const std::vector<std::string>& nodes) {
  std::vector<const SeenSubnet*> having;
  std::vector<const SeenSubnet*> cabled;
  for (const SeenSubnet& subnet : subnets) {
    const auto is_here = [&](const std::string& node) {
      return !places_named(subnet.fabric, node).empty();
    };
    const auto is_cabled = [&](const std::string& node) {
      return std::ranges::any_of(places_named(subnet.fabric, node), [&](NamedPlace place) {
        return place.port == no_port || subnet.fabric.is_switch(place.node) ||
               subnet.fabric[place.port].is_cabled();
      });
    };
    if (!std::ranges::all_of(nodes, is_here)) continue;
    having.push_back(&subnet);
    if (std::ranges::all_of(nodes, is_cabled)) cabled.push_back(&subnet);
  }
  return cabled.empty() ? having : cabled;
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
  std::string cure = "Choose one with --ca and --port.";
  if (subnets.front()->ca.empty()) {
    const bool is_one_file = subnets.front()->source == subnets.back()->source;
    cure = is_one_file ? "Name a port, as in NODE:2." : "Give one --from file.";
  }
  throw Error{{.code = "subnet-ambiguous",
               .place = nodes.empty() ? "" : fmt::format("\"{}\"", nodes.back()),
               .fault = fmt::format("{} {} subnets: {}", nodes.empty() ? "there are" : "is in",
                                    subnets.size(), fmt::join(choices, "; ")),
               .cure = cure}};
}

// If the node is in this host's switchless cluster, that explains why discovery did not find it.
void refuse_distant_host(const std::string& node, const std::string& socket) {
  const std::optional<cluster::Cluster> cluster = cluster_if_any(socket);
  if (!cluster || places_named(cluster->cabling, node).empty()) return;
  throw Error{{"subnets-differ", node,
               "is in the cluster, but has no link to the ports in use here",
               "Hosts do not forward, so only neighbours have an RDMA path. `weft links --cluster` "
               "lists the cables."}};
}

SeenSubnet cluster_as_subnet(const FabricSource& source, const NameMap& names) {
  if (!source.files.empty() || !source.ca.empty() || source.port) {
    refuse_usage("--cluster", "asks weftd for the whole cluster",
                 "Leave out --from, --ca and --port, and any dump of the fabric as it is now.");
  }
  auto cluster = std::make_shared<cluster::Cluster>(read_cluster(source.socket, names));
  return {.source = "the cluster", .fabric = cluster->fabric, .cluster = cluster};
}

}  // namespace

bool is_in_lab() { return !environment_value("WEFT_LAB").empty(); }

std::optional<std::string> lab_adapter() {
  if (!is_in_lab()) return std::nullopt;
  const bool is_strict = !environment_value("WEFT_SIM_SOCKET").empty() &&
                         Descriptor{open(std::string{strict_adapter_file}.c_str(), O_RDONLY)};
  return is_strict ? std::nullopt : std::optional{std::string{simulated_adapter}};
}

Fabric merged_fabric(const std::vector<SeenSubnet>& subnets, Console& console) {
  std::vector<const Fabric*> fabrics;
  for (const SeenSubnet& subnet : subnets) {
    console.warn(subnet.problems);
    fabrics.push_back(&subnet.fabric);
  }
  return fabrics.size() == 1 ? *fabrics.front() : merge(fabrics);
}

mad::PortChoice FabricSource::port_choice() const {
  mad::PortChoice choice;
  choice.adapter = lab_adapter();
  if (!ca.empty()) choice.adapter = ca;
  if (port) choice.number = PortNumber{*port};
  return choice;
}

NameMap FabricSource::daemons_names() const {
  return name_map.empty() && takes_daemons_names ? names_of_weftd(socket) : NameMap{};
}

void FabricSource::declare(Options& options) {
  options.list("--from", "FILE", files,
               "Read the fabric from a dump, such as the output of ibnetdiscover or iblinkinfo (- "
               "is standard input)");
  declare_live(options);
}

void FabricSource::declare_live(Options& options) {
  options.text("-C,--ca", "NAME", ca, "Use only this local adapter");
  options.number("-P,--port", port, "Use only the local port with this number", {1, 254});
  options.number("--m-key", m_key, "Send this M_Key, if the subnet is protected by one");
  options.text("--node-name-map", "FILE", name_map,
               "Take node names from this file, and not from weftd");
}

void FabricSource::declare_cluster(Options& options) {
  options.flag("--cluster", whole_cluster,
               "Take the whole of a switchless cluster, as the local weftd knows it");
  options.text("--socket", "PATH", socket, "The daemon's socket, if it is not the usual one");
}

std::vector<SeenSubnet> FabricSource::subnets(Console& console) const {
  if (!files.empty() && (!ca.empty() || port)) {
    refuse_usage("--from", "reads a dump, so no local port is used", "Leave out --ca and --port.");
  }
  std::vector<Problem> skipped;
  const NameMap names = name_map.empty() ? NameMap{} : read_name_map(name_map, &skipped);
  console.warn(skipped);
  if (whole_cluster) return {cluster_as_subnet(*this, names)};
  std::vector<SeenSubnet> seen;
  if (is_live()) seen = discover_subnets(*this, console);
  for (const std::string& file : files) {
    Dump dump = read_dump(file);
    seen.push_back(
        {.source = file, .fabric = std::move(dump.fabric), .problems = std::move(dump.problems)});
  }
  if (!names.empty()) {
    for (SeenSubnet& subnet : seen) subnet.fabric = renamed(subnet.fabric, names);
  }
  const NameMap given = daemons_names();
  for (SeenSubnet& one : seen) one.fabric = with_given_names(std::move(one.fabric), given);
  return seen;
}

Fabric FabricSource::merged(Console& console) const {
  return merged_fabric(subnets(console), console);
}

SeenSubnet FabricSource::subnet_with(const std::vector<std::string>& nodes,
                                     Console& console) const {
  std::vector<SeenSubnet> seen = subnets(console);
  if (nodes.size() > 1) seen = with_dumps_split(std::move(seen));
  const std::vector<const SeenSubnet*> fitting = subnets_having(seen, nodes);
  if (fitting.size() > 1) refuse_several(fitting, nodes);
  if (fitting.empty()) {
    const Fabric whole = merged_fabric(seen, console);
    for (const std::string& node : nodes) {
      if (is_live() && places_named(whole, node).empty()) refuse_distant_host(node, socket);
      resolve_all(whole, node);
    }
    throw Error{{.code = "subnets-differ",
                 .place = fmt::format("{}", fmt::join(nodes, " and ")),
                 .fault = "are in different subnets",
                 .cure = "Hosts do not forward, so only nodes of one subnet have an RDMA path."}};
  }
  console.warn(fitting.front()->problems);
  return std::move(seen[fitting.front() - seen.data()]);
}

Options::Option& or_ipoib_address(Options::Option& option) {
  option.take = [take = std::move(option.take)](const std::string& words) {
    const std::optional<Guid> guid = ipoib::guid_behind(words);
    take(guid ? to_string(*guid) : words);
  };
  return option;
}

std::vector<PortId> ports_named(const Fabric& fabric, const std::vector<std::string>& names) {
  std::vector<PortId> ports;
  for (const std::string& words : names) {
    for (const auto [node, named] : resolve_all(fabric, words)) {
      const bool whole = named == no_port || fabric[named].number == management_port;
      for (const PortId port : fabric.external_ports(node)) {
        if ((whole || port == named) && std::ranges::count(ports, port) == 0) ports.push_back(port);
      }
    }
  }
  return ports;
}

std::vector<SeenSubnet> subnets_with(const FabricSource& source,
                                     const std::vector<std::string>& nodes, Console& console) {
  if (nodes.empty()) return with_dumps_split(source.subnets(console));
  std::vector<SeenSubnet> seen;
  seen.push_back(source.subnet_with(nodes, console));
  seen = with_dumps_split(std::move(seen));
  if (seen.size() == 1) return seen;
  std::vector<SeenSubnet> subnets;
  for (const SeenSubnet* subnet : subnets_having(seen, nodes)) subnets.push_back(*subnet);
  return subnets;
}

}  // namespace weft
