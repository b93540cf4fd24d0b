// What one port has registered with the SA, in the form in which a standby SM keeps it.
#pragma once

#include <map>
#include <vector>

#include "mad/sa.hpp"
#include "sm/sa/multicast_groups.hpp"

namespace weft::sa {

struct SharedMembership {
  GroupParams params;
  Lid mlid{};
  Guid name{};  // the port's GUID or one of its aliases
  Member member;
};

struct SharedService {
  mad::Record record;
  Time expires;
};

struct SharedSubscription {
  mad::Record info;
  mad::Address address;
  bool trusted{};
};

struct Registrations {
  std::vector<SharedMembership> memberships;
  std::vector<SharedService> services;
  std::vector<SharedSubscription> subscriptions;

  [[nodiscard]] std::size_t size() const {
    return memberships.size() + services.size() + subscriptions.size();
  }
};

using RegistrationsByPort = std::map<Guid, Registrations>;

}  // namespace weft::sa
