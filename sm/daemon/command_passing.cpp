#include "sm/daemon/command_passing.hpp"

#include <algorithm>
#include <iterator>

#include "config/trust.hpp"
#include "control/passed_messages.hpp"
#include "control/request_kinds.hpp"
#include "fabric/hosts.hpp"
#include "sm/daemon/handover.hpp"
#include "sm/daemon/subnet_reports.hpp"

namespace weft::weftd {
namespace {

std::optional<KnownSm> master_above(const sm::Status& status) {
  if (status.monitor) return std::nullopt;  // it has no channel to any SM
  if (status.state != SmState::standby && status.state != SmState::not_active) return std::nullopt;
  for (const KnownSm& known : status.managers) {
    if (known.state == SmState::master && !known.ignored) return known;
  }
  return std::nullopt;
}

bool has_master_above(const ServedPort* served) {
  return master_above(served->manager().status()).has_value();
}

// Anyone who starts an SM learns the keys, so they prove too little for this.
bool needs_secret(const ServedPorts& ports, const control::Request& request) {
  return control::traits_of(request).effect == control::Effect::widens &&
         config::trust_of(ports.loaded()->config.keys) == config::Trust::keys;
}

constexpr std::string_view lacks_secret =
    "takes nothing that widens access from another host, as the subnet has keys but no keys.secret";

// These commands keep the codes by which scripts know that they ran on a standby.
Code code_when_not_passed(const control::Request& request) {
  if (control::traits_of(request).effect == control::Effect::reads) return "not-master";
  if (request.command == "handover") return "handover-refused";
  const bool is_round =
      request.command == "sweep" || request.command == "drain" || request.command == "undrain";
  return is_round ? Code{"config-not-in-force"} : "not-passed";
}

Problem with_host_to_use(Problem why, const sm::Status& status, const KnownSm& master,
                         const control::Request& request) {
  const auto port = status.fabric->find_port(master.guid);
  std::string host = port ? usable_host_name(status.fabric->node_of(*port)) : "";
  if (host.empty()) host = master.name;
  if (port) why.ports = {status.fabric->key(*port)};
  if (why.code == "outcome-unknown") {
    why.cure = "See `weft events`, and give the command again if need be.";
    return why;
  }
  why.code = code_when_not_passed(request);
  why.fault = "is the master, but " + why.fault;
  why.cure =
      fmt::format("Run the command on {}. If the SM there is not weftd, use its own tools.", host);
  return why;
}

control::Request only_for(const ServedPort& served, control::Request request) {
  request.ca = served.local_port().device.adapter;
  request.port = served.local_port().device.number;
  return request;
}

// The master's report is given under the heading of the local port.
control::Reply as_local_reply(control::Reply reply, const control::SubnetReport& local,
                              const KnownSm& master) {
  if (reply.subnets.size() > 1) reply.subnets.resize(1);
  for (control::SubnetReport& report : reply.subnets) {
    report.ca = local.ca;
    report.port = local.port;
    report.guid = local.guid;
    report.state = local.state;
    report.other_ports = local.other_ports;
    report.answered_by = master.name;
    if (report.outcome && report.outcome->new_master) {
      report.outcome->new_master->local = report.outcome->new_master->guid == local.guid;
    }
  }
  return reply;
}

bool sets_master_writing(const control::SubnetReport& report) {
  return report.outcome &&
         (report.outcome->new_master ||
          std::ranges::count(report.outcome->changes, Code{"policy-changed"}, &Problem::code) > 0);
}

void add_work_of_master(control::SubnetReport& report, const control::Reply& masters) {
  control::Outcome& outcome = *report.outcome;
  if (masters.subnets.empty() || !masters.subnets.front().outcome) {
    outcome.changes.push_back({"not-passed", "the master", "has not said what it has written",
                               "See the log on its host."});
    return;
  }
  const control::SubnetReport& theirs = masters.subnets.front();
  outcome.writes += theirs.outcome->writes;
  if (!outcome.new_master) outcome.seconds += theirs.outcome->seconds;
  std::ranges::copy(theirs.outcome->changes, std::back_inserter(outcome.changes));
  for (const Problem& problem : theirs.problems) {
    if (std::ranges::count(report.problems, problem) == 0) report.problems.push_back(problem);
  }
}

}  // namespace

void CommandPassing::route(const control::Request& request, const ReplyHandler& reply) {
  if (!control::traits_of(request).needs_master) return carry_out_(request, reply);
  std::vector<ServedPort*> chosen = ports_meant(ports_, request);
  if (!request.port) std::erase_if(chosen, [](const ServedPort* one) { return one->is_spare(); });
  const auto is_master = [](const ServedPort* one) {
    return one->manager().status().state == SmState::master;
  };
  // Whoever hands over this host's subnets does not want it to be given the others.
  const bool stays = request.command == "handover" && std::ranges::any_of(chosen, is_master);
  if (stays || std::ranges::none_of(chosen, has_master_above)) return carry_out_(request, reply);
  ask_each(ports_, chosen, reply, [&](ServedPort& served, const ReplyHandler& part) {
    has_master_above(&served) ? pass(served, request, part)
                              : carry_out_(only_for(served, request), part);
  });
}

void CommandPassing::pass(ServedPort& served, const control::Request& request,
                          const ReplyHandler& reply) {
  const sm::Status status = served.manager().status();
  const KnownSm master = *master_above(status);
  const auto on_outcome = [this, port = served.local_port(), status, master, request,
                           reply](const sm::Outcome& outcome) {
    control::SubnetReport local = heading_now(ports_, port);
    // This SM may have taken over from a silent master while it tried to reach that one.
    const bool is_unsent = outcome.refusal && outcome.refusal->code == "not-passed";
    if (is_unsent && local.state == SmState::master && request.command != "handover") {
      return carry_out_(only_for(*find_served(ports_, port.guid), request), reply);
    }
    const auto answer =
        outcome.refusal ? std::nullopt : control::decode_passed_reply(outcome.reply);
    if (answer) return reply(as_local_reply(*answer, local, master));
    const Problem unreadable{"outcome-unknown", master.name,
                             "was sent the command, but is too busy for it or gave an answer that "
                             "is not understood"};
    local.refusal = with_host_to_use(outcome.refusal.value_or(unreadable), status, master, request);
    reply({.subnets = {std::move(local)}});
  };
  if (needs_secret(ports_, request)) {
    return on_outcome({.refusal = Problem{"not-passed", master.name, std::string{lacks_secret}}});
  }
  using enum sm::AdminCommand::Kind;
  if (request.command == "sweep") served.execute({sweep});  // a standby renews its own view
  served.execute({.kind = pass_on, .successor = master.guid, .message = encode_passed(request)},
                 on_outcome);
}

void CommandPassing::add_masters_changes(control::Reply answer, const ReplyHandler& reply) {
  const auto whole = std::make_shared<control::Reply>(std::move(answer));
  const auto left = std::make_shared<std::size_t>(1);
  const auto one_less = [=] {
    if (--*left == 0) reply(std::move(*whole));
  };
  for (control::SubnetReport& report : whole->subnets) {
    ServedPort* served = find_served(ports_, report.guid);
    if (served == nullptr || !has_master_above(served) || !sets_master_writing(report)) continue;
    ++*left;
    pass(*served, {.command = "last-change"}, [&report, one_less](const control::Reply& masters) {
      add_work_of_master(report, masters);
      one_less();
    });
  }
  one_less();
}

void CommandPassing::take(Guid port, const sm::PassedCommand& passed) {
  ServedPort* served = find_served(ports_, port);
  if (served == nullptr) return;
  const ReplyHandler reply = [&ports = ports_, port,
                              ticket = passed.ticket](control::Reply answer) {
    ServedPort* still = find_served(ports, port);
    if (still == nullptr) return;
    answer.version = WEFT_VERSION;
    still->execute({.kind = sm::AdminCommand::Kind::answer,
                    .message = encode_passed(answer),
                    .ticket = ticket});
  };
  const sm::Status status = served->manager().status();
  const auto refuse = [&](Code code, std::string_view fault, std::string cure) {
    const std::string name = status.managers.front().name;
    reply({.error = Problem{code, name, std::string{fault}, std::move(cure)}});
  };
  auto request = control::decode_passed_request(passed.command);
  if (request && take_standing_aside(*served, *request)) return reply({});
  if (!request || !control::traits_of(*request).needs_master) {
    return refuse("not-passed", "does not take this command from another host",
                  "Run the command on that host.");
  }
  if (needs_secret(ports_, *request)) {
    return refuse("not-passed", lacks_secret, "Run the command on that host.");
  }
  if (status.state != SmState::master) {
    return refuse("not-master", "is no longer the master", "Try again in a moment.");
  }
  if (!request->asker) request->asker = control::Asker{"someone", passed.sender};
  carry_out_(only_for(*served, std::move(*request)), reply);
}

}  // namespace weft::weftd
