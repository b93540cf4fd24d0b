#include "sm/daemon/control_requests.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "control/local_subnets.hpp"
#include "control/request_kinds.hpp"
#include "fabric/resolve.hpp"
#include "sm/daemon/handover.hpp"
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
                                                           {"last-change"},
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

// A drained switch may be gone for good, and then only its GUID can name it.
std::optional<PortKey> drained_by_guid(const ServedPort& served, const std::string& words) {
  for (const PortKey& place : served.drained()) {
    if (words == name_by_guid(place)) return place;
  }
  return std::nullopt;
}

// The one port whose subnet has all the nodes that the request names.
ServedPort& port_reaching_nodes(const std::vector<ServedPort*>& chosen,
                                const control::Request& request) {
  std::vector<ServedPort*> fitting;
  std::ranges::copy_if(chosen, std::back_inserter(fitting), [&](const ServedPort* served) {
    const auto fabric = served->manager().status().fabric;
    return std::ranges::none_of(request.nodes, [&](const std::string& node) {
      return places_named(*fabric, node).empty() && !drained_by_guid(*served, node);
    });
  });
  if (fitting.size() == 1) return *fitting.front();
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

std::vector<PortKey> places_to_drain(const ServedPort& served, const std::string& words) {
  if (const auto place = drained_by_guid(served, words)) return {*place};
  const auto fabric = served.manager().status().fabric;
  std::vector<PortKey> places;
  for (const std::string& name : names_in(*fabric, words)) {
    const NamedPlace named = resolve(*fabric, name);
    const bool is_whole_switch = named.port == no_port && fabric->is_switch(named.node);
    const PortId port = is_whole_switch         ? (*fabric)[named.node].first_port
                        : named.port != no_port ? named.port
                                                : resolve_port(*fabric, name);
    if (std::ranges::count(places, fabric->key(port)) == 0) places.push_back(fabric->key(port));
  }
  return places;
}

// A request that names a node is for one port only, in whose subnet the name is resolved.
sm::AdminCommand admin_command_in(const ServedPort& served, const control::Request& request) {
  using enum sm::AdminCommand::Kind;
  const std::string asker = asker_of(request);
  if (request.command == "last-change") return {last_change};
  if (request.command == "sweep") {
    return {.kind = request.rebalance ? rebalance : sweep, .asker = asker};
  }
  return {.kind = request.command == "drain" ? drain : undrain,
          .asker = asker,
          .drain_order = {.places = places_to_drain(served, request.nodes.front()),
                          .dry_run = request.dry_run,
                          .with_hosts = request.with_hosts}};
}

// Each must see the other, since a standby's view may be a few seconds old.
bool share_subnet(const ServedPort* a, const ServedPort* b) {
  const auto sees = [](const ServedPort* from, const ServedPort* other) {
    const auto fabric = from->manager().status().fabric;
    const auto port = fabric->find_port(other->local_port().guid);
    return port && (*fabric)[*port].is_cabled();
  };
  return a != nullptr && b != nullptr && sees(a, b) && sees(b, a);
}

std::vector<ServedPort*> matching_ports(const ServedPorts& ports, const control::Request& request) {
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

}  // namespace

ServedPort* find_served(const ServedPorts& ports, Guid port) {
  for (ServedPort* served : ports.all()) {
    if (served->local_port().guid == port) return served;
  }
  return nullptr;
}

std::vector<ServedPort*> chosen_ports(const ServedPorts& ports, const control::Request& request) {
  const auto claim = [](const ServedPort* served) {
    const SmState state = served->manager().status().state;
    return std::pair{state == SmState::master, state == SmState::standby};
  };
  std::vector<ServedPort*> chosen;
  for (ServedPort* served : matching_ports(ports, request)) {
    const auto known = std::ranges::find_if(chosen, std::bind_front(share_subnet, served));
    if (known == chosen.end()) {
      chosen.push_back(served);
    } else if (claim(served) > claim(*known)) {
      *known = served;
    }
  }
  return chosen;
}

std::vector<ServedPort*> ports_meant(const ServedPorts& ports, const control::Request& request) {
  const auto* kind = std::ranges::find(request_kinds, request.command, &RequestKind::command);
  std::vector<ServedPort*> chosen = chosen_ports(ports, request);
  if (kind == request_kinds.end() || request.nodes.empty() || chosen.size() < 2) return chosen;
  return {&port_reaching_nodes(chosen, request)};
}

void merge_local_ports(const ServedPorts& ports, control::Reply& reply) {
  merge_ports_of_one_subnet(reply.subnets, [&](Guid a, Guid b) {
    return share_subnet(find_served(ports, a), find_served(ports, b));
  });
}

control::SubnetReport heading_now(const ServedPorts& ports, const mad::LocalPort& port) {
  const ServedPort* served = find_served(ports, port.guid);
  return report_heading(port, served != nullptr ? served->manager().status() : sm::Status{});
}

void ask_each(const ServedPorts& ports, const std::vector<ServedPort*>& chosen,
              const ReplyHandler& reply,
              const std::function<void(ServedPort&, const ReplyHandler&)>& ask) {
  if (chosen.size() == 1) return ask(*chosen.front(), reply);
  const auto parts = std::make_shared<std::vector<control::Reply>>(chosen.size());
  const auto left = std::make_shared<std::size_t>(chosen.size());
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    ask(*chosen[i], [=, &ports, port = chosen[i]->local_port()](control::Reply part) {
      if (part.error) {
        part.subnets = {heading_now(ports, port)};
        part.subnets.front().refusal = part.error;
      }
      (*parts)[i] = std::move(part);
      if (--*left > 0) return;
      control::Reply whole;
      for (control::Reply& one : *parts) {
        std::ranges::move(one.subnets, std::back_inserter(whole.subnets));
        std::ranges::move(one.notes, std::back_inserter(whole.notes));
        std::ranges::move(one.problems, std::back_inserter(whole.problems));
      }
      reply(std::move(whole));
    });
  }
}

void execute_and_reply(const ServedPorts& ports, const std::vector<ServedPort*>& chosen,
                       const sm::AdminCommand& command, ReplyHandler reply) {
  execute_on_all(chosen, command, [&ports, reply = std::move(reply)](const auto& outcomes) {
    control::Reply answer;
    for (const auto& [port, outcome] : outcomes) {
      add_outcome(answer.subnets.emplace_back(heading_now(ports, port)), outcome);
    }
    reply(std::move(answer));
  });
}

void answer_status(const ServedPorts& ports, const control::Request& request,
                   const ReplyHandler& reply) {
  const std::vector<ServedPort*> chosen = chosen_ports(ports, request);
  const auto answer = [&ports, request, reply,
                       left = std::make_shared<std::size_t>(chosen.size() + 1)] {
    if (--*left > 0) return;
    try {
      answer_request(ports, request, reply);
    } catch (const Error& error) {
      reply({.error = error.problem()});
    }
  };
  for (ServedPort* served : chosen) served->when_checked(answer);
  answer();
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

  // Every port has its own problems, and only the master has the rest.
  const std::vector<ServedPort*> chosen = control::traits_of(request).needs_master
                                              ? ports_meant(ports, request)
                                              : matching_ports(ports, request);
  if (chosen.empty()) return reply({.problems = ports.unserved()});

  if (request.command == "handover") {
    return ask_each(ports, chosen, reply, [&](ServedPort& served, const ReplyHandler& part) {
      hand_over_and_reply(ports, served, request, part);
    });
  }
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
    if (report.election) {
      report.election->on_masters_host =
          sms_on_masters_host(served->manager().status(), ports.host());
    }
    if (report.spare) answer.notes.push_back(spare_note(served->local_port()));
  }
  merge_local_ports(ports, answer);
  reply(std::move(answer));
}

}  // namespace weft::weftd
