#include "tools/daemon/from_fabric.hpp"

#include <algorithm>

#include "discovery/why_master.hpp"
#include "fabric/names.hpp"
#include "fabric/resolve.hpp"
#include "fabric/same_host.hpp"
#include "tools/cli/ask_weftd.hpp"
#include "tools/daemon/sa_listings.hpp"

namespace weft {
namespace {

std::vector<PortId> ports_of_masters(const Fabric& fabric, const std::vector<KnownSm>& managers) {
  std::vector<PortId> masters;
  for (const KnownSm& known : managers) {
    if (known.state == SmState::master) masters.push_back(*fabric.find_port(known.guid));
  }
  return masters;
}

std::optional<Problem> why_no_sole_master(const SeenSubnet& seen,
                                          const std::vector<KnownSm>& managers) {
  const Fabric& fabric = seen.fabric;
  const std::vector<PortId> masters = ports_of_masters(fabric, managers);
  if (masters.size() == 1) return std::nullopt;
  if (!masters.empty()) {
    return Problem{"two-masters", names_of(fabric, masters), "each act as the master",
                   "If that lasts, run `weft doctor`.", fabric.keys(masters)};
  }
  // An SM that does not answer, or a part of the fabric that does not, may hide the master.
  const bool may_be_hidden = !managers.empty() || !seen.problems.empty();
  return Problem{"no-sm", seen.source,
                 may_be_hidden ? "is on a subnet where no master SM answers"
                               : "is on a subnet that has no subnet manager",
                 may_be_hidden ? "If that lasts, run `weft doctor`."
                               : "Run `systemctl start weftd` on one host of this subnet."};
}

control::Election election_among(const Fabric& fabric, const std::vector<KnownSm>& managers) {
  control::Election election{managers, discovery::why_master(managers)};
  const std::vector<PortId> masters = ports_of_masters(fabric, managers);
  for (const KnownSm& known : managers) {
    const PortId port = *fabric.find_port(known.guid);
    if (masters.size() == 1 && port != masters.front() &&
        are_in_one_host(fabric.node_of(port), fabric.node_of(masters.front()))) {
      election.on_masters_host.push_back(known.guid);
    }
  }
  return election;
}

std::string health_as_seen(const SeenSubnet& seen, bool has_sole_master) {
  const Fabric& fabric = seen.fabric;
  const std::vector<PortId> cables = fabric.cables();
  const std::size_t active =
      std::ranges::count_if(cables, [&](PortId end) { return link_is_active(fabric, end); });
  if (!fabric[fabric.origin()].info.link_is_up() && fabric.switches().empty()) return "waiting";
  if (active == 0) return "down";
  return has_sole_master && active == cables.size() && seen.problems.empty() ? "up" : "degraded";
}

}  // namespace

void answer_from_fabric(const SeenSubnet& seen, const control::Request& request,
                        std::uint64_t sa_key, control::Reply& reply, Console& console) {
  const Fabric& fabric = seen.fabric;
  std::vector<PortId> ends;
  for (const std::string& node : request.nodes) ends.push_back(resolve_end_port(fabric, node));
  const std::vector<KnownSm> managers = read_sms(seen, console);
  const std::optional<Problem> no_master = why_no_sole_master(seen, managers);
  control::SubnetReport report{.ca = seen.ca,
                               .port = seen.port,
                               .guid = fabric[fabric.origin()].guid,
                               .health = health_as_seen(seen, !no_master),
                               .from_fabric = true};
  for (const KnownSm& known : managers) {
    if (known.local) report.state = known.state;
  }
  reply.notes.insert(reply.notes.end(), seen.problems.begin(), seen.problems.end());
  SaListings listings{seen, sa_key, reply.notes, console};
  try {
    if (report.health == "waiting") {
      report.refusal = {"no-link", seen.source, "has no link", "Check its cable."};
    } else if (request.command == "sms") {
      report.election = election_among(fabric, managers);
      if (no_master) report.problems.push_back(*no_master);
    } else if (request.command == "partitions") {
      listings.add_partitions(report);
    } else if (no_master && no_master->code == "no-sm") {
      report.refusal = no_master;
    } else if (request.command == "groups") {
      listings.add_groups(report);
    } else {
      listings.add_path(report, ends.at(0), ends.at(1));
    }
  } catch (const Error& error) {
    report.refusal = error.problem();
  }
  reply.subnets.push_back(std::move(report));
}

}  // namespace weft
