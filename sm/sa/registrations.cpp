// Lists a port's registrations for a standby SM, and takes them up again on a new master. They are
// checked against its partitions and limits, as a port's own request would be.
#include "sm/sa/registrations.hpp"

#include <algorithm>
#include <utility>

#include "sm/sa/server.hpp"

namespace weft::sa {

Registrations Server::registrations_of(Guid port) const {
  Registrations all{.services = services_.shared_of(port),
                    .subscriptions = subscriptions_.shared_of(port)};
  for (const auto& [mgid, name] : groups_.memberships_of(port)) {
    const Group& group = *groups_.find(mgid);
    const Member& member = group.members.at(name);
    if (member.port == port) all.memberships.push_back({group.params(), group.mlid, name, member});
  }
  return all;
}

void Server::restore(const SharedMembership& shared) {
  const SubnetView& subnet = *subnet_;
  const Gid& mgid = shared.params.mgid;
  const Group* group = groups_.find(mgid);
  const PortId port = subnet.port_of(shared.member.port);
  const bool is_allowed =
      port != no_port && aliases_.resolve(subnet, shared.name).port == port &&
      subnet.port_of(shared.member.sponsor) != no_port &&
      subnet.is_member(port, group != nullptr ? group->key : shared.params.key) &&
      groups_.has_room(shared.member.sponsor, mgid, subnet.config().sa);
  if (!is_allowed || (group == nullptr && groups_.create(shared.params) == nullptr)) return;
  groups_.join(mgid, shared.name, shared.member);
}

// Subscriptions come last, so that nobody is told of a group that was there all along.
void Server::restore_inherited() {
  const RegistrationsByPort inherited = std::exchange(inherited_, {});
  for (const auto& [port, registered] : inherited) {
    for (const SharedMembership& membership : registered.memberships) restore(membership);
    for (const SharedService& service : registered.services) {
      services_.restore(*subnet_, port, service);
    }
  }
  groups_.remove_abandoned();
  for (const auto& [port, registered] : inherited) {
    for (const SharedSubscription& subscription : registered.subscriptions) {
      subscriptions_.restore(*subnet_, port, subscription);
    }
  }
}

}  // namespace weft::sa
