#include "sm/manager/view_receiver.hpp"

#include <algorithm>
#include <utility>

#include "base/backoff.hpp"

namespace weft::sm {
namespace {

// While hosts keep joining groups, the master waits for a mark at most this often.
constexpr Duration between_copies = 100ms;
constexpr unsigned failures_to_lose_hope = 4;

}  // namespace

ViewReceiver::ViewReceiver(SmContext& context, const ElectionDriver& election, Task on_new_fabric)
    : context_{context},
      election_{election},
      on_new_fabric_{std::move(on_new_fabric)},
      alarm_{context.executor} {}

void ViewReceiver::on_stamp(Guid port, const std::optional<view::Stamp>& stamp) {
  constexpr std::size_t most_stamps_kept = 64;
  if (port != master_) return;
  if (!stamp) return doubt();
  // A process that has not been the master has written nothing.
  if (stamp->epoch == 0) return;
  if (call_ && (heard_in_call_.empty() || heard_in_call_.back() != *stamp)) {
    was_doubted_in_call_ |= heard_in_call_.size() == most_stamps_kept;
    if (!was_doubted_in_call_) heard_in_call_.push_back(*stamp);
  }
  outdate(*stamp);
  if (view_ && view_->tables_hold) confirmed_ = context_.now();
  if (!call_ && !alarm_.is_set()) fetch_if_due();
}

void ViewReceiver::outdate(const view::Stamp& heard) {
  if (!view_) return;
  view_->tables_hold &= heard.epoch == stamp_.epoch && heard.subnet <= stamp_.subnet;
  view_->mfts_hold &= heard.multicast <= stamp_.multicast;
  has_registrations_ &= heard.registrations <= stamp_.registrations;
}

void ViewReceiver::doubt() {
  if (view_) view_->tables_hold = false;
  was_doubted_in_call_ = true;
}

void ViewReceiver::drop() {
  call_.reset();
  alarm_.cancel();
  view_.reset();
  master_ = {};
  cursor_ = {};
  next_fetch_ = confirmed_ = {};
  failures_ = 0;
}

// A reload may have set keys, or taken the secret away.
void ViewReceiver::drop_if_untrusted() {
  if (view_ && view_->copy.takes_access() && context_.peers.trust() == Trust::keys) drop();
}

void ViewReceiver::follow_master() {
  drop_if_untrusted();
  const RemoteSm* leader = election_.leader();
  if (election_.state() != SmState::standby || leader == nullptr ||
      !leader->says(SmState::master)) {
    return;
  }
  const Guid master = leader->stamp ? leader->info.port : Guid{};
  if (master != master_) drop();
  master_ = master;
  if (!call_ && !alarm_.is_set()) fetch_if_due();
}

bool ViewReceiver::holds() const {
  return view_ && view_->tables_hold &&
         context_.now() - confirmed_ <= context_.config()->election.foreign_patience;
}

const CopiedView* ViewReceiver::whole_view() const {
  return holds() && view_->routes_are_current && view_->copy.takes_access() ? view_.get() : nullptr;
}

std::optional<view::Stamp> ViewReceiver::subnet_version() const {
  if (!holds()) return std::nullopt;
  return view::Stamp{.epoch = stamp_.epoch, .subnet = stamp_.subnet};
}

bool ViewReceiver::is_following() const {
  constexpr Duration longest_gap = 10s;
  return view_ && view_->routes && view_->copy.takes_access() &&
         context_.now() - confirmed_ < longest_gap;
}

bool ViewReceiver::is_catching_up() const {
  if (election_.state() != SmState::standby || failures_ >= failures_to_lose_hope) return false;
  // While hosts keep registering, a recent copy of that is as good as any.
  return !view_ || !view_->tables_hold || view_->is_being_verified ||
         (!has_registrations_ && context_.now() - completed_ > 5 * between_copies);
}

bool ViewReceiver::lend_topology() {
  drop_if_untrusted();
  const CopiedView* whole = whole_view();
  if (whole != nullptr) context_.discovery.adopt(*whole->routes->fabric);
  return whole != nullptr;
}

std::shared_ptr<CopiedView> ViewReceiver::take() {
  drop_if_untrusted();
  if (view_) view_->tables_hold = holds();
  std::shared_ptr<CopiedView> taken = view_;
  drop();
  return taken;
}

void ViewReceiver::fetch_if_due() {
  const RemoteSm* leader = election_.leader();
  if (election_.state() != SmState::standby || leader == nullptr || leader->info.port != master_ ||
      !leader->says(SmState::master)) {
    return;
  }
  if (view_ && (view_->is_being_verified ||
                (view_->tables_hold && view_->mfts_hold && has_registrations_))) {
    return;
  }
  if (context_.now() < next_fetch_) {
    return alarm_.set(next_fetch_ - context_.now(), [this] { fetch_if_due(); });
  }
  heard_in_call_.clear();
  was_doubted_in_call_ = false;
  context_.peers.call(master_, Topic::view, view::encode_request(cursor_),
                      call_.emplace().guard([this](const PeerReply& reply) { on_reply(reply); }));
}

void ViewReceiver::retry_later() {
  next_fetch_ = context_.now() + backoff(between_copies, failures_++, 4s);
}

void ViewReceiver::on_reply(const PeerReply& reply) {
  call_.reset();
  // An empty reply says that the master is in the middle of a round.
  if (!reply.failure && reply.body.empty()) failures_ = 0;
  if (reply.failure == PeerFailure::untrusted)
    failures_ = std::max(failures_, failures_to_lose_hope);
  auto decoded = reply.failure ? std::nullopt : view::decode_reply(reply.body, context_.now());
  if (!decoded || (!view_ && !decoded->header.restarts)) return retry_later();

  const view::ReplyHeader& header = decoded->header;
  if (header.restarts) {
    const bool takes_access = header.shares_access && context_.peers.trust() != Trust::keys;
    view_ = std::make_shared<CopiedView>(
        CopiedView{.copy = view::Copy{takes_access}, .routes = view_ ? view_->routes : nullptr});
  }
  cursor_ = header.cursor;
  view_->mfts_hold = false;
  if (!view_->copy.apply(std::move(decoded->records))) {
    drop();
    return retry_later();
  }
  if (view_->copy.take_needs_verifying()) view_->routes_are_current = view_->tables_hold = false;
  failures_ = 0;
  if (!header.completes) return fetch_if_due();

  stamp_ = *header.completes;
  completed_ = confirmed_ = context_.now();
  view_->tables_hold = !was_doubted_in_call_;
  view_->mfts_hold = has_registrations_ = true;
  for (const view::Stamp& heard : heard_in_call_) outdate(heard);
  next_fetch_ = context_.now() + between_copies;
  view_->routes_are_current ? fetch_if_due() : verify();
}

void ViewReceiver::report_copy() const {
  const char* fault =
      view_->copy.takes_access()
          ? "has a copy of the master's view, and so can take over without reading the fabric"
          : "has a copy of the master's routes. With no keys.secret, a takeover reads the rest";
  context_.report(Severity::info, at_local_port(*context_.fabric(), {"view-copied", "", fault}));
}

void ViewReceiver::verify() {
  view_->is_being_verified = true;
  const Time began = context_.now();
  const auto verified = std::make_shared<std::shared_ptr<const plan::LftPlan>>();
  const Task go_on =
      lifetime_.guard([this, began, copied = view_.get(), is_first = !view_->routes] {
        if (view_.get() != copied) return;
        // However often the subnet changes, the worker rests for half of the time.
        next_fetch_ = std::max(next_fetch_, context_.now() + (context_.now() - began));
        if (view_->routes_are_current) on_new_fabric_();
        if (view_->routes_are_current && is_first) report_copy();
        fetch_if_due();
      });
  context_.executor.offload(
      [verified, began, copied = view_, previous = view_->routes,
       own_port = context_.discovery.local_guid()] {
        *verified = copied->copy.verify(own_port, previous.get(), began);
      },
      [verified, go_on, copied = view_] {
        copied->is_being_verified = false;
        copied->routes_are_current = *verified != nullptr;
        if (*verified) copied->routes = *verified;
        go_on();
      });
}

}  // namespace weft::sm
