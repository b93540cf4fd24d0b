#include "sm/daemon/control_requests.hpp"

#include <algorithm>
#include <array>

#include "fabric/resolve.hpp"
#include "sm/daemon/partition_requests.hpp"
#include "sm/daemon/subnet_reports.hpp"

namespace weft::weftd {
namespace {

struct RequestKind {
  std::string_view command;
  bool is_query{};  // answered at once, without an AdminCommand
  std::size_t least_nodes{}, most_nodes{};
};

constexpr auto request_kinds = std::to_array<RequestKind>({{"status", true},
                                                           {"sms", true},
                                                           {"policy", true},
                                                           {"groups", true},
                                                           {"partitions", true},
                                                           {"path", true, 2, 2},
                                                           {"sweep"},
                                                           {"handover", false, 0, 1},
                                                           {"drain", false, 1, 1},
                                                           {"undrain", false, 1, 1}});

std::string flags_for(const std::vector<ServedPort*>& ports) {
  std::string flags;
  for (const ServedPort* one : ports) {
    control::add_port_flags(flags, one->local_port().device.adapter,
                            one->local_port().device.number);
  }
  return flags;
}

// The one port whose subnet has all the nodes that the request names.
ServedPort& port_reaching_nodes(const std::vector<ServedPort*>& chosen,
                                const control::Request& request) {
  std::vector<ServedPort*> fitting;
  std::ranges::copy_if(chosen, std::back_inserter(fitting), [&](const ServedPort* served) {
    const auto fabric = served->manager().status().fabric;
    return std::ranges::none_of(request.nodes, [&](const std::string& node) {
      return places_named(*fabric, node).empty();
    });
  });
  if (fitting.size() == 1) return *fitting.front();
  if (chosen.size() == 1) return *chosen.front();  // resolving the names will give a better error
  if (fitting.empty()) {
    throw Error{{"no-common-subnet", request.nodes.front(),
                 request.nodes.size() == 1
                     ? "is on none of this host's subnets"
                     : fmt::format("is on no subnet of this host with {}", request.nodes.back()),
                 "Hosts do not forward: only ports of one subnet have an RDMA path."}};
  }
  throw Error{{"ambiguous-subnet", request.nodes.front(), "is on several of this host's subnets",
               fmt::format("Pick one with {}.", flags_for(fitting))}};
}

PortKey place_to_drain(const ServedPort& served, const control::Request& request) {
  const auto fabric = served.manager().status().fabric;
  const std::string& words = request.nodes.front();
  // A drained switch may be gone for good, and then only its GUID can name it.
  for (const PortKey& place : served.drained()) {
    if (words == name_by_guid(place)) return place;
  }
  const NamedPlace named = resolve(*fabric, words);
  if (named.port != no_port) return fabric->key(named.port);
  if (fabric->is_switch(named.node)) return {(*fabric)[named.node].guid(), management_port};
  return fabric->key(resolve_port(*fabric, words));
}

// A host may have several ports in the subnet; the one that runs an SM is meant.
Guid successor_named(const ServedPort& served, const std::string& words) {
  const sm::Status status = served.manager().status();
  const Fabric& fabric = *status.fabric;
  const std::vector<NamedPlace> places = resolve_all(fabric, words);
  for (const KnownSm& known : status.managers) {
    const auto port = fabric.find_port(known.guid);
    const auto names_it = [&](const NamedPlace& place) {
      return place.port == no_port ? place.node == fabric[*port].node
                                   : fabric.end_port_of(place.port) == *port;
    };
    if (port && !known.local && std::ranges::any_of(places, names_it)) return known.guid;
  }
  throw Error{{"no-such-sm", words, "runs no other subnet manager", "`weft sms` lists the SMs."}};
}

// A request that names a node is for one port only, in whose subnet the name is resolved.
sm::AdminCommand admin_command_in(const ServedPort& served, const control::Request& request) {
  using enum sm::AdminCommand::Kind;
  if (request.command == "sweep") return {request.rebalance ? rebalance : sweep};
  if (request.command != "handover") {
    return {.kind = request.command == "drain" ? drain : undrain,
            .place = place_to_drain(served, request)};
  }
  if (request.nodes.empty()) return {hand_over};
  return {.kind = hand_over, .successor = successor_named(served, request.nodes.front())};
}

}  // namespace

std::vector<ServedPort*> chosen_ports(const ServedPorts& ports, const control::Request& request) {
  const mad::PortChoice choice{.adapter = request.ca, .number = request.port};
  std::vector<ServedPort*> chosen = ports.all();
  std::erase_if(chosen,
                [&](const ServedPort* served) { return !choice.matches(served->local_port()); });
  if (chosen.empty() && !choice.is_any()) {
    const std::string others = flags_for(ports.all());
    throw Error{{"no-such-subnet", "weftd", "serves no such port",
                 others.empty() ? "`weft status` says why." : fmt::format("Use {}.", others)}};
  }
  return chosen;
}

void execute_and_reply(const ServedPorts& ports, const std::vector<ServedPort*>& chosen,
                       const sm::AdminCommand& command, ReplyHandler reply) {
  execute_on_all(chosen, command, [&ports, reply = std::move(reply)](const auto& outcomes) {
    control::Reply answer;
    for (const auto& [port, outcome] : outcomes) {
      sm::Status status;  // stays empty if the port has gone meanwhile
      for (const ServedPort* one : ports.all()) {
        if (one->local_port().guid == port.guid) status = one->manager().status();
      }
      add_outcome(answer.subnets.emplace_back(report_heading(port, status)), outcome);
    }
    reply(std::move(answer));
  });
}

void answer_request(const ServedPorts& ports, const control::Request& request,
                    const ReplyHandler& reply) {
  if (answer_partition_request(ports, request, reply)) return;
  const auto* kind = std::ranges::find(request_kinds, request.command, &RequestKind::command);
  if (kind == request_kinds.end()) {
    throw Error{{"bad-message", request.command, "is not a command of weftd " WEFT_VERSION,
                 "Use the weft that came with this weftd."}};
  }
  if (request.nodes.size() < kind->least_nodes || request.nodes.size() > kind->most_nodes) {
    throw Error{{"bad-message", request.command, "was given the wrong number of nodes", ""}};
  }

  std::vector<ServedPort*> chosen = chosen_ports(ports, request);
  if (chosen.empty()) return reply({.problems = ports.unserved()});
  if (!request.nodes.empty()) chosen = {&port_reaching_nodes(chosen, request)};

  if (!kind->is_query) {
    return execute_and_reply(ports, chosen, admin_command_in(*chosen.front(), request), reply);
  }
  control::Reply answer;
  if (request.command == "status") answer.problems = ports.unserved();
  for (const ServedPort* served : chosen) {
    control::SubnetReport& report = answer.subnets.emplace_back(answer_query(*served, request));
    add_partition_details(*served, request, report, answer.notes);
    if (report.summary && ports.loaded()->replaced_engine) {
      report.summary->engine_replaced = ports.loaded()->replaced_engine;
    }
    if (report.spare) answer.notes.push_back(spare_note(served->local_port()));
  }
  reply(std::move(answer));
}

}  // namespace weft::weftd
