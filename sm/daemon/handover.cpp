#include "sm/daemon/handover.hpp"

#include <algorithm>

#include "control/passed_messages.hpp"
#include "control/request_kinds.hpp"
#include "fabric/resolve.hpp"
#include "sm/daemon/subnet_reports.hpp"

namespace weft::weftd {
namespace {

constexpr std::string_view stand_aside_request = "stand-aside";
constexpr std::string_view stand_by_request = "stand-by";

bool is_ready_standby(const KnownSm& known) {
  return known.state == SmState::standby && known.answers && !known.ignored && !known.local;
}

// A host may have several ports in the subnet; the best one that runs an SM is meant.
KnownSm successor_named(const sm::Status& status, const std::string& words) {
  const Fabric& fabric = *status.fabric;
  const std::vector<NamedPlace> places = resolve_all(fabric, words);
  std::optional<KnownSm> best;
  bool is_master = false;
  for (const KnownSm& known : status.managers) {
    const auto port = fabric.find_port(known.guid);
    const auto names_it = [&](const NamedPlace& place) {
      return place.port == no_port ? place.node == fabric[*port].node
                                   : fabric.end_port_of(place.port) == *port;
    };
    if (!port || std::ranges::none_of(places, names_it)) continue;
    is_master |= known.local && known.state == SmState::master;
    if (known.local) continue;
    if (!best || std::pair{is_ready_standby(known), known.priority} >
                     std::pair{is_ready_standby(*best), best->priority}) {
      best = known;
    }
  }
  if (best) return *best;
  if (is_master) throw Error{{"no-such-sm", words, "is the master already", ""}};
  throw Error{{"no-such-sm", words, "runs no other subnet manager", "`weft sms` lists the SMs."}};
}

std::optional<KnownSm> best_elsewhere(const sm::Status& status, const std::vector<Guid>& here) {
  std::optional<KnownSm> best;
  for (const KnownSm& known : status.managers) {
    if (!is_ready_standby(known) || std::ranges::count(here, known.guid) > 0) continue;
    if (!best || known.priority > best->priority) best = known;
  }
  return best;
}

// They may be in another daemon of this host, which is then told in band.
void tell_standbys(const ServedPorts& ports, ServedPort& master, const std::vector<Guid>& standbys,
                   bool aside, const Task& done) {
  using enum sm::AdminCommand::Kind;
  const auto left = std::make_shared<std::size_t>(standbys.size() + 1);
  const auto one_less = [left, done](const sm::Outcome&) {
    if (--*left == 0) done();
  };
  const control::Request request{.command =
                                     std::string{aside ? stand_aside_request : stand_by_request}};
  for (const Guid guid : standbys) {
    if (ServedPort* own = find_served(ports, guid)) {
      own->execute({aside ? stand_aside : stand_by}, one_less);
    } else {
      master.execute({.kind = pass_on, .successor = guid, .message = encode_passed(request)},
                     one_less);
    }
  }
  one_less({});
}

}  // namespace

void hand_over_and_reply(const ServedPorts& ports, ServedPort& served,
                         const control::Request& request, const ReplyHandler& reply) {
  const sm::Status status = served.manager().status();
  const std::vector<Guid> here = sms_on_masters_host(status, ports.host());
  std::optional<KnownSm> successor;
  if (!request.nodes.empty()) {
    successor = successor_named(status, request.nodes.front());
  } else if (!here.empty()) {
    successor = best_elsewhere(status, here);
  }
  sm::AdminCommand command{.kind = sm::AdminCommand::Kind::hand_over, .asker = asker_of(request)};
  std::vector<Guid> outranking;
  if (successor) {
    command.successor = successor->guid;
    for (const KnownSm& known : status.managers) {
      const bool is_here = std::ranges::count(here, known.guid) > 0;
      if (status.state == SmState::master && is_here && known.priority > successor->priority) {
        outranking.push_back(known.guid);
      }
    }
  }
  tell_standbys(ports, served, outranking, true, [=, &ports, port = served.local_port().guid] {
    ServedPort* master = find_served(ports, port);
    if (master == nullptr) return reply({.problems = ports.unserved()});
    execute_and_reply(ports, {master}, command, [=, &ports](const control::Reply& answer) {
      ServedPort* still = find_served(ports, port);
      if (still == nullptr || !answer.subnets.front().refusal) return reply(answer);
      tell_standbys(ports, *still, outranking, false, [=] { reply(answer); });
    });
  });
}

bool take_standing_aside(ServedPort& served, const control::Request& request) {
  using enum sm::AdminCommand::Kind;
  if (request.command != stand_aside_request && request.command != stand_by_request) return false;
  served.execute({request.command == stand_aside_request ? stand_aside : stand_by});
  return true;
}

}  // namespace weft::weftd
