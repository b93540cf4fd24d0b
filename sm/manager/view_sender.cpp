#include "sm/manager/view_sender.hpp"

#include <algorithm>
#include <utility>

namespace weft::sm {
namespace {

constexpr std::size_t most_copies = 8;
// After more changes than this, a standby gets a new copy.
constexpr std::size_t most_logged_changes = 131'072;
constexpr unsigned marks_waited_for = 5;
constexpr Duration wait_for_a_mark = 10ms;

// Alias GUID tables are not shared, and a new master reads MulticastFDBTop in any case.
bool changes_only_multicast(const plan::Plan& plan, const plan::Changes& changes) {
  const auto is_multicast_step = [](const plan::Step& step) {
    return step.ports.empty() && std::ranges::all_of(step.blocks, [](const BlockWrite& block) {
             return block.place.table == Table::mft || block.place.table == Table::guids;
           });
  };
  return plan.only_groups_changed && std::ranges::all_of(changes.preparation, is_multicast_step) &&
         std::ranges::all_of(changes.activation, is_multicast_step);
}

}  // namespace

ViewSender::ViewSender(SmContext& context, const RemoteSms& sms, TableCache& tables,
                       std::function<view::Source()> source)
    : context_{context},
      sms_{sms},
      tables_{tables},
      source_{std::move(source)},
      registration_{
          context.peers.serve(Topic::view, std::bind_front(&ViewSender::on_request, this))},
      marks_{context.window, mad::Priority::urgent},
      answer_alarm_{context.executor} {}

void ViewSender::before_sweep() {
  is_settled_ = false;
  when_marked_ = {};
  ++context_.view_stamp.subnet;
  // These go by routes that may have just been cut. The polls after the sweep repeat the stamp.
  for (const auto& [port, standby] : standbys_) {
    const RemoteSm* sm = standby.trusts ? find_sm(sms_.all(), port) : nullptr;
    if (sm == nullptr) continue;
    marks_.ask(mad::single_try(sms_.poll_request(*sm), wait_for_a_mark), [](const mad::Reply&) {});
  }
}

void ViewSender::before_writes(const plan::Plan& plan, const plan::Changes& changes, Task then) {
  const bool only_multicast = changes_only_multicast(plan, changes);
  if (only_multicast && changes.size() == 0) return then();
  is_settled_ = false;
  ++(only_multicast ? context_.view_stamp.multicast : context_.view_stamp.subnet);
  when_marked_ = std::move(then);
  for (auto& [port, standby] : standbys_) {
    if (must_mark(standby) && !standby.is_being_marked) mark(port, standby);
  }
  end_wait_if_marked();
}

bool ViewSender::must_mark(const Standby& standby) const {
  const view::Stamp& now = context_.view_stamp;
  return standby.trusts &&
         (standby.trusts->subnet != now.subnet ||
          (standby.trusts->multicast != now.multicast && !standby.has_stale_mfts));
}

// A standby that is only slow finds the marks in its queue. One that was paused for longer, or cut
// off, knows that itself and trusts its copy no more.
void ViewSender::mark(Guid port, Standby& standby) {
  const RemoteSm* sm = find_sm(sms_.all(), port);
  if (sm == nullptr || sm->contact == RemoteSm::Contact::gone) return;
  standby.is_being_marked = true;
  ++standby.marks_sent;
  const auto on_reply = [this, port, sent = context_.view_stamp](const mad::Reply& reply) {
    const auto found = standbys_.find(port);
    if (found != standbys_.end()) {
      Standby& marked = found->second;
      marked.is_being_marked = false;
      if (marked.trusts && reply.ok() && view::stamp_in(mad::smp_data(reply.bytes))) {
        marked.marks_sent = 0;
        marked.has_stale_mfts |= sent.multicast > marked.trusts->multicast;
        if (sent.subnet > marked.trusts->subnet) marked.trusts.reset();
      }
      const bool is_gone = reply.status == mad::status::bad_attribute;
      if (is_gone) marked.trusts.reset();
      if (must_mark(marked) && marked.marks_sent < marks_waited_for) mark(port, marked);
    }
    end_wait_if_marked();
  };
  marks_.ask(mad::single_try(sms_.poll_request(*sm), wait_for_a_mark), on_reply);
}

void ViewSender::end_wait_if_marked() {
  const bool must_wait = std::ranges::any_of(standbys_, [](const auto& entry) {
    return entry.second.is_being_marked && entry.second.marks_sent <= marks_waited_for;
  });
  if (!must_wait && when_marked_) std::exchange(when_marked_, {})();
}

void ViewSender::on_settled() {
  is_settled_ = true;
  pass_on_changes();
  if (!waiting_.empty()) answer_alarm_.set({}, [this] { answer_waiting(); });
}

void ViewSender::on_registered(Guid port) {
  ++context_.view_stamp.registrations;
  for (auto& [guid, standby] : standbys_) standby.stream.note_registrations(port);
}

void ViewSender::pass_on_changes() {
  const auto changes = tables_.take_changes();
  std::erase_if(standbys_, [&](const auto& entry) {
    const RemoteSm* sm = find_sm(sms_.all(), entry.first);
    if (sm != nullptr && sm->contact == RemoteSm::Contact::gone) return true;
    // One that may still trust its copy has yet to be marked.
    return sm == nullptr || (!changes && !entry.second.trusts);
  });
  if (standbys_.empty()) return tables_.log_changes(0);
  for (auto& [port, standby] : standbys_) {
    if (!changes) {
      standby.cursor = {};
      continue;
    }
    for (const TableCache::Change& change : *changes) standby.stream.note(change);
  }
}

// A request waits for the end of the round, so that it never delays a repair.
void ViewSender::on_request(Guid from, const std::string& body, Respond respond) {
  constexpr Duration longest_wait = 1s;
  const auto cursor = view::decode_request(body);
  if (!cursor) return respond({});
  if (is_settled_) return answer(from, {*cursor, std::move(respond)});
  waiting_[from] = {*cursor, std::move(respond)};
  if (!answer_alarm_.is_set()) answer_alarm_.set(longest_wait, [this] { answer_waiting(); });
}

void ViewSender::answer_waiting() {
  for (const auto& [port, request] : std::exchange(waiting_, {})) {
    is_settled_ ? answer(port, request) : request.respond({});
  }
}

void ViewSender::answer(Guid port, const Request& request) {
  pass_on_changes();
  const view::Source source = source_();
  view::ReplyHeader header{.shares_access = context_.peers.trust() != Trust::keys};
  auto found = standbys_.find(port);
  if (found == standbys_.end()) {
    if (standbys_.size() >= most_copies) return request.respond({});
    tables_.log_changes(most_logged_changes);
    found = standbys_.emplace(port, Standby{{*source.fabric, header.shares_access}}).first;
    header.restarts = true;
  } else if (Standby& known = found->second; known.cursor == view::Cursor{} ||
                                             known.cursor != request.cursor ||
                                             known.stream.shares_access() != header.shares_access) {
    known.stream = {*source.fabric, header.shares_access};
    header.restarts = true;
  }

  Standby& standby = found->second;
  header.cursor = standby.cursor = {context_.view_stamp.epoch, ++replies_};
  std::string records;
  if (standby.stream.fill(records, source)) {
    header.completes = standby.trusts = context_.view_stamp;
    standby.has_stale_mfts = false;
    standby.marks_sent = 0;
  }
  std::string body;
  view::encode(body, header);
  request.respond(body + records);
}

}  // namespace weft::sm
