// Serves the master's view to its Weft standbys, and tells them before it outdates their copies.
// With no standby it keeps nothing.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "sm/manager/remote_sms.hpp"
#include "sm/manager/sm_context.hpp"
#include "sm/plan/diff.hpp"
#include "sm/view/stream.hpp"

namespace weft::sm {

class ViewSender {
 public:
  // `source` is called only between on_settled() and the next change.
  ViewSender(SmContext& context, const RemoteSms& sms, TableCache& tables,
             std::function<view::Source()> source);

  // A sweep clears PortStateChange, by which a standby would see that its copy is out of date.
  void before_sweep();
  // `then` runs when each standby with a whole copy knows that these writes outdate it. One that
  // does not answer is waited for once, for 50 ms.
  void before_writes(const plan::Plan& plan, const plan::Changes& changes, Task then);
  // The round has ended, and no other is needed to finish its work.
  void on_settled();
  void on_registered(Guid port);

 private:
  struct Standby {
    view::Stream stream;
    view::Cursor cursor;
    std::optional<view::Stamp> trusts;  // it takes its copy to be that of this stamp
    bool has_stale_mfts{};              // and knows that
    unsigned marks_sent{};
    bool is_being_marked{};
  };

  struct Request {
    view::Cursor cursor;
    Respond respond;
  };

  void on_request(Guid from, const std::string& body, Respond respond);
  void answer_waiting();
  void answer(Guid port, const Request& request);
  void pass_on_changes();
  [[nodiscard]] bool must_mark(const Standby& standby) const;
  void mark(Guid port, Standby& standby);
  void end_wait_if_marked();

  SmContext& context_;
  const RemoteSms& sms_;
  TableCache& tables_;
  std::function<view::Source()> source_;
  Registration registration_;
  mad::Batch marks_;
  Alarm answer_alarm_;
  std::map<Guid, Standby> standbys_;
  std::map<Guid, Request> waiting_;  // for the end of the round
  Task when_marked_;
  std::uint64_t replies_{};
  bool is_settled_{};
};

}  // namespace weft::sm
