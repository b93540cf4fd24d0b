// Keeps a standby's copy of the master's view up to date, and knows how far it still holds. It asks
// only when a poll shows a newer stamp, so an idle subnet costs no packet.
//
// The master marks its standbys with a new stamp before it changes anything. A copy therefore
// holds for as long as no other stamp has come, and this SM has been there to get one.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/lifetime.hpp"
#include "sm/manager/election_driver.hpp"
#include "sm/view/copy.hpp"

namespace weft::sm {

struct CopiedView {
  view::Copy copy;
  // With the copied Fabric in them. They are kept while the copy is brought up to date.
  std::shared_ptr<const plan::LftPlan> routes;
  bool is_being_verified{};  // the worker reads `copy`
  bool routes_are_current{};
  bool tables_hold{}, mfts_hold{};
};

class ViewReceiver {
 public:
  // `on_new_fabric` runs when the copy has been verified after a change.
  ViewReceiver(SmContext& context, const ElectionDriver& election, Task on_new_fabric);

  // From a poll, a command or a response of that SM. It has no stamp unless it shares its view.
  void on_stamp(Guid port, const std::optional<view::Stamp>& stamp);
  // Starts to copy from the present master, or goes on.
  void follow_master();
  // A mark may have been missed.
  void doubt();

  // Null unless the copy holds, and may stand in for a sweep.
  [[nodiscard]] const CopiedView* whole_view() const;
  // Null unless the copy holds. It changes with anything but multicast and registrations.
  [[nodiscard]] std::optional<view::Stamp> subnet_version() const;
  // Whether it held a moment ago, so that it is likely to again.
  [[nodiscard]] bool is_following() const;
  // A handover would do well to wait a moment.
  [[nodiscard]] bool is_catching_up() const;
  // Gives discovery the copied topology, if whole_view() has one.
  bool lend_topology();
  // For a new master. Null if there is no copy.
  std::shared_ptr<CopiedView> take();

 private:
  void drop();
  void drop_if_untrusted();
  void outdate(const view::Stamp& heard);
  [[nodiscard]] bool holds() const;
  void fetch_if_due();
  void on_reply(const PeerReply& reply);
  void retry_later();
  void verify();
  void report_copy() const;

  SmContext& context_;
  const ElectionDriver& election_;
  Task on_new_fabric_;
  Alarm alarm_;

  Guid master_{};
  std::shared_ptr<CopiedView> view_;
  view::Cursor cursor_;
  view::Stamp stamp_;  // of the copy, when it was last whole
  bool has_registrations_{};
  Time completed_{}, confirmed_{};

  std::optional<Lifetime> call_;            // while one is under way
  std::vector<view::Stamp> heard_in_call_;  // its reply may be older than these
  bool was_doubted_in_call_{};
  Time next_fetch_{};
  unsigned failures_{};
  Lifetime lifetime_;
};

}  // namespace weft::sm
