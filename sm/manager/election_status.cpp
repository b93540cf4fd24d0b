#include "sm/manager/election_status.hpp"

#include "discovery/why_master.hpp"

namespace weft::sm {

namespace {

// Why this SM would not take the subnet even if it had no master.
std::optional<Problem> why_never_master(const SmContext& context, const ElectionDriver& election) {
  if (election.state() == SmState::not_active) return sm_disabled();
  if (election.state() != SmState::standby) return std::nullopt;
  return why_ignored(*context.config(), election.info());
}

}  // namespace

void describe_election(const SmContext& context, const ElectionDriver& election, Status& status) {
  const SmInfo own = election.info();
  const Port* port = context.local_port();
  status.managers = {{.guid = own.port,
                      .lid = port != nullptr ? port->info.settings.lids.base : no_lid,
                      .name = context.local_name(),
                      .priority = own.priority,
                      .state = own.state,
                      .local = true,
                      .answers = true}};
  for (const auto& [guid, peer] : election.remote_sms().all()) {
    if (peer.contact == RemoteSm::Contact::gone) continue;
    status.managers.push_back({.guid = guid,
                               .lid = peer.lid,
                               .name = peer.name,
                               .priority = peer.info.priority,
                               .state = peer.info.state,
                               .answers = peer.contact == RemoteSm::Contact::answers,
                               .ignored = peer.why_ignored.has_value()});
    if (peer.why_ignored) status.problems.push_back(*peer.why_ignored);
  }
  status.why_master = discovery::why_master(status.managers);
  if (const unsigned configured = context.config()->election.priority; own.priority != configured) {
    status.why_master += fmt::format(
        "; {} holds back its priority of {} after a handover or a pause, and `weft reload` there "
        "restores it",
        context.local_name(), configured);
  }

  const RemoteSm* leader = election.leader();
  if (leader != nullptr && own.state == SmState::master) {
    status.problems.push_back(leader->problem(
        "two-masters", "is a master too, and nothing is written until it hands over",
        "If it does not within a minute, stop it."));
  } else if (leader != nullptr ? !leader->is_weft()
                               : why_never_master(context, election).has_value()) {
    status.problems.push_back(why_not_master(context, election));
  }
}

std::vector<KnownSm> known_sms(const SmContext& context, const ElectionDriver& election) {
  Status status;
  describe_election(context, election, status);
  return std::move(status.managers);
}

std::optional<KnownSm> known_master(const SmContext& context, const ElectionDriver& election) {
  for (const KnownSm& sm : known_sms(context, election)) {
    if (sm.state == SmState::master && !sm.ignored) return sm;
  }
  return std::nullopt;
}

Problem why_not_master(const SmContext& context, const ElectionDriver& election) {
  const Fabric& fabric = *context.fabric();
  if (!context.link_is_up()) return local_link_down(fabric);
  const RemoteSm* leader = election.leader();
  if (leader == nullptr) {
    const Problem not_yet{"not-master", "",
                          fmt::format("is {}, and not the master", election.state()),
                          "Try again in a moment."};
    return at_local_port(fabric, why_never_master(context, election).value_or(not_yet));
  }
  const std::string fault = fmt::format(
      "stands by with priority {} for {}, which has priority {}, so its own config is not in force",
      election.info().priority, leader->name, leader->info.priority);
  const std::string cure =
      "To make it the master, give it the higher --priority, or stop the other SM.";
  return at_local_port(fabric, {"config-not-in-force", "", fault, cure});
}

}  // namespace weft::sm
