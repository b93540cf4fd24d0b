#include "sm/sa/subscriptions.hpp"

#include <algorithm>

namespace weft::sa {
namespace {

namespace inform = mad::inform_info;
namespace note = mad::notice_record;

// Traps 256 to 259 report a wrong key, and contain it.
bool is_security_trap(bool generic, std::uint16_t number) {
  return generic && number >= 256 && number <= 259;
}

bool names_unseen_port(const Request& request, const Gid& gid) {
  return gid != Gid{} && !gid.is_multicast() &&
         !request.sees(request.subnet.port_of(Guid{gid.interface_id}));
}

Record notice_of_sa(const SubnetView& subnet, SaTrap trap, const Gid& subject) {
  constexpr unsigned subnet_management = 3;
  constexpr unsigned class_manager = 4;
  Record notice{note::layout};
  notice.set(note::generic, 1).set(note::type, subnet_management);
  notice.set(note::producer, class_manager).set(note::number, trap).set(note::subject, subject);
  if (const PortId own = subnet.fabric().origin(); own != no_port) {
    notice.set(note::issuer_lid, subnet.lids(own).base);
    notice.set(note::issuer_gid, subnet.gid(subnet.fabric()[own].guid));
  }
  return notice;
}

}  // namespace

Subscriptions::Filter Subscriptions::filter_of(const Record& info) {
  Filter filter{.gid = info.get<Gid>(inform::gid),
                .generic = info.get<bool>(inform::generic),
                .type = info.get<std::uint16_t>(inform::type),
                .number = info.get<std::uint16_t>(inform::number),
                .producer = info.get<std::uint32_t>(inform::producer)};
  if (filter.gid == Gid{}) {
    filter.first_lid = info.get<Lid>(inform::first_lid);
    filter.last_lid = std::max(filter.first_lid, info.get<Lid>(inform::last_lid));
  }
  return filter;
}

Answer Subscriptions::set(const Request& request) {
  const SubnetView& subnet = request.subnet;
  const Record& query = request.query;
  const Filter filter = filter_of(query);
  const auto subscribe = query.get(inform::subscribe);
  if (subscribe > 1 || (!request.trusted && is_security_trap(filter.generic, filter.number))) {
    return SaStatus::invalid;
  }
  // Reports go where the request came from. Only an unsubscription can name another queue pair.
  auto queue_pair = query.get<std::uint32_t>(inform::queue_pair);
  if (subscribe == 1 || queue_pair == 0) queue_pair = request.from.queue_pair;
  std::vector<Subscription>& subscriptions = by_port_[request.caller_guid()];
  const auto same = std::ranges::find_if(subscriptions, [&](const Subscription& other) {
    return other.filter == filter && other.address.queue_pair == queue_pair;
  });
  if (subscribe == 0) {
    if (same == subscriptions.end()) return SaStatus::invalid;
    subscriptions.erase(same);
    changed_(request.caller_guid());
    return query;
  }

  if (names_unseen_port(request, filter.gid)) return SaStatus::invalid;
  Subscription subscription{filter, request.from, request.trusted, query};
  subscription.info.set(inform::queue_pair, queue_pair);
  if (same != subscriptions.end()) {
    *same = subscription;
  } else if (subscriptions.size() < subnet.config().sa.subscriptions_per_port) {
    subscriptions.push_back(subscription);
  } else {
    return SaStatus::no_resources;
  }
  changed_(request.caller_guid());
  return query;
}

Answer Subscriptions::find(const Request& request) const {
  using namespace mad::inform_record;
  return search_entries(
      by_port_, [&request](Guid port, const auto& subscriptions, Results& results) {
        if (!request.sees(request.subnet.port_of(port))) return;
        for (const Subscription& subscription : subscriptions) {
          const bool may_see_all = request.trusted || port == request.caller_guid();
          if (!may_see_all && names_unseen_port(request, subscription.filter.gid)) continue;
          Record record{layout};
          record.set(subscriber, request.subnet.gid(port)).copy_in(info, subscription.info.bytes());
          if (!request.trusted) record.set(queue_pair, 0);
          results.offer(record);
        }
      });
}

void Subscriptions::announce_port(const SubnetView& subnet, SaTrap trap, PortId port) {
  const Gid gid = subnet.gid(subnet.fabric()[port].guid);
  deliver(subnet, notice_of_sa(subnet, trap, gid), gid, subnet.lids(port).base,
          [&](PortId subscriber_port) {
            return subscriber_port != port && subnet.sees(subscriber_port, port);
          });
}

void Subscriptions::announce_group(const SubnetView& subnet, SaTrap trap, const Gid& mgid,
                                   PKey key) {
  deliver(subnet, notice_of_sa(subnet, trap, mgid), mgid, no_lid,
          [&](PortId subscriber_port) { return subnet.is_member(subscriber_port, key); });
}

void Subscriptions::forward_trap(const SubnetView& subnet, const Block& notice, PortId source) {
  const Gid gid = subnet.gid(subnet.fabric()[source].guid);
  Record record{note::layout, notice};
  // Otherwise any host could announce that another port or a group has gone.
  if (record.get<bool>(note::generic) &&
      record.get<SaTrap>(note::number) >= SaTrap::gid_in_service &&
      record.get<SaTrap>(note::number) <= SaTrap::group_deleted) {
    return;
  }
  deliver(subnet, record.set(note::issuer_gid, gid), gid, subnet.lids(source).base,
          [&](PortId subscriber_port) { return subnet.sees(subscriber_port, source); });
}

// All ones stands for any value. A GID or LIDs may name the issuer or the subject.
bool Subscriptions::wants(const Subscription& subscription, const NoticeFields& fields) {
  const Filter& filter = subscription.filter;
  const Filter& notice = fields.notice;
  const auto in_range = [&](Lid lid) {
    return lid != no_lid && lid >= filter.first_lid && lid <= filter.last_lid;
  };
  const auto names = [&](const Gid& gid) {
    return filter.gid == gid || (filter.gid.prefix == default_subnet_prefix &&
                                 filter.gid.interface_id == gid.interface_id);
  };
  const bool about_these = filter.gid != Gid{}
                               ? names(notice.gid) || names(fields.subject)
                               : filter.first_lid == permissive_lid || in_range(notice.first_lid) ||
                                     in_range(fields.subject_lid);
  return about_these && filter.generic == notice.generic &&
         (filter.type == 0xFFFF || filter.type == notice.type) &&
         (filter.number == 0xFFFF || filter.number == notice.number) &&
         (filter.producer == 0xFF'FFFF || filter.producer == notice.producer) &&
         (subscription.trusted || !is_security_trap(notice.generic, notice.number));
}

void Subscriptions::deliver(const SubnetView& subnet, const Record& notice, const Gid& subject,
                            Lid subject_lid, const std::function<bool(PortId)>& may_see) {
  if (by_port_.empty()) return;
  const NoticeFields fields{.notice = {.gid = notice.get<Gid>(note::issuer_gid),
                                       .first_lid = notice.get<Lid>(note::issuer_lid),
                                       .generic = notice.get<bool>(note::generic),
                                       .type = notice.get<std::uint16_t>(note::type),
                                       .number = notice.get<std::uint16_t>(note::number),
                                       .producer = notice.get<std::uint32_t>(note::producer)},
                            .subject = subject,
                            .subject_lid = subject_lid};
  const auto report = std::make_shared<const mad::Mad>(
      mad::sa_request(Method::report, Record{note::layout, notice.bytes()}));
  for (const auto& [guid, subscriptions] : by_port_) {
    for (const Subscription& subscription : subscriptions) {
      if (!wants(subscription, fields)) continue;
      const PortId subscriber_port = subnet.port_of(guid);
      if (subscriber_port == no_port || !may_see(subscriber_port)) break;
      mad::Address to = subscription.address;
      if (subnet.port_at(to.lid) != subscriber_port) to.lid = subnet.lids(subscriber_port).base;
      reports_.send(guid, to, report);
    }
  }
}

void Subscriptions::forget(Guid port) {
  if (by_port_.erase(port) > 0) changed_(port);
  reports_.forget(port);
}

std::vector<SharedSubscription> Subscriptions::shared_of(Guid port) const {
  std::vector<SharedSubscription> shared;
  const auto found = by_port_.find(port);
  if (found == by_port_.end()) return shared;
  for (const Subscription& one : found->second)
    shared.push_back({one.info, one.address, one.trusted});
  return shared;
}

void Subscriptions::restore(const SubnetView& subnet, Guid port, const SharedSubscription& shared) {
  if (subnet.port_of(port) == no_port) return;
  std::vector<Subscription>& subscriptions = by_port_[port];
  if (subscriptions.size() >= subnet.config().sa.subscriptions_per_port) return;
  subscriptions.push_back({filter_of(shared.info), shared.address, shared.trusted, shared.info});
}

std::size_t Subscriptions::count() const {
  std::size_t total = 0;
  for (const auto& [port, subscriptions] : by_port_) total += subscriptions.size();
  return total;
}

}  // namespace weft::sa
