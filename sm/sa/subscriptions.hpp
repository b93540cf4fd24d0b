// Serves InformInfo and InformInfoRecord, and sends each Notice to the ports that subscribe to it.
#pragma once

#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "sm/sa/query.hpp"
#include "sm/sa/registrations.hpp"
#include "sm/sa/report_sender.hpp"

namespace weft::sa {

class Subscriptions {
 public:
  Subscriptions(mad::Window& window, Statistics& statistics, std::function<void(Guid port)> changed)
      : reports_{window, statistics}, changed_{std::move(changed)} {}

  Answer set(const Request& request);
  [[nodiscard]] Answer find(const Request& request) const;

  // A Notice goes only to subscribers whose partitions let them see its subject.
  void announce_port(const SubnetView& subnet, SaTrap trap, PortId port);
  void announce_group(const SubnetView& subnet, SaTrap trap, const Gid& mgid, PKey key);
  void forward_trap(const SubnetView& subnet, const Block& notice, PortId source);

  void forget(Guid port);
  [[nodiscard]] std::size_t count() const;

  [[nodiscard]] std::vector<SharedSubscription> shared_of(Guid port) const;
  void restore(const SubnetView& subnet, Guid port, const SharedSubscription& shared);

 private:
  struct Filter {
    Gid gid;
    Lid first_lid{};
    Lid last_lid{};
    bool generic{};
    std::uint16_t type{};
    std::uint16_t number{};
    std::uint32_t producer{};

    bool operator==(const Filter&) const = default;
  };

  struct Subscription {
    Filter filter;
    mad::Address address;
    bool trusted{};
    Record info;
  };

  // The notice's own values are in the filter; its subject is the port or group that it is about.
  struct NoticeFields {
    Filter notice;
    Gid subject;
    Lid subject_lid{};
  };

  static Filter filter_of(const Record& info);
  static bool wants(const Subscription& subscription, const NoticeFields& fields);
  void deliver(const SubnetView& subnet, const Record& notice, const Gid& subject, Lid subject_lid,
               const std::function<bool(PortId)>& may_see);

  std::map<Guid, std::vector<Subscription>> by_port_;
  ReportSender reports_;
  std::function<void(Guid port)> changed_;
};

}  // namespace weft::sa
