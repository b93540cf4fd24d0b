#include "sm/manager/event_sharing.hpp"

#include <algorithm>

#include "sm/manager/state_messages.hpp"

namespace weft::sm {
namespace {

constexpr std::size_t most_shared_ports = 64;  // of one event
constexpr Duration unreported_life = 5s;

bool is_seen_by_every_sm(Code code) {
  constexpr auto codes =
      std::to_array<Code>({"node-gone", "node-new", "link-down", "link-up", "link-bounced",
                           "link-flapping", "switch-restarted", "sm-found", "sm-gone"});
  return std::ranges::find(codes, code) != codes.end();
}

// The others could be told only once the link is back, and have long since seen it themselves.
bool is_of_own_link(const Problem& what, const Fabric& fabric) {
  return (what.code == "link-down" || what.code == "link-up") && fabric.origin() != no_port &&
         std::ranges::count(what.ports, fabric.key(fabric.origin())) > 0;
}

// That a link flaps is said besides whether it is up or down.
std::pair<PortKey, bool> subject_of(PortKey port, Code code) {
  return {port, code == "link-flapping"};
}

}  // namespace

EventSharing::EventSharing(SmContext& context)
    : context_{context},
      send_alarm_{context.executor},
      registration_{context.peers.serve(
          Topic::events, [this](Guid from, const std::string& body, const Respond& respond) {
            receive(from, body);
            respond("");
          })} {}

void EventSharing::set_role(Role role) {
  if (std::exchange(role_, role) == role || role == Role::follower) return;
  for (auto& [when, event] : std::exchange(unreported_, {})) {
    if (context_.now() - when > unreported_life || was_told(event.what)) continue;
    context_.report(event.severity, std::move(event.what));
  }
  if (role == Role::master) told_.clear();
}

void EventSharing::set_receivers(const std::map<Guid, std::uint64_t>& runs) {
  std::erase_if(receivers_, [&](const auto& entry) {
    return !runs.contains(entry.first) || runs.at(entry.first) != entry.second.run;
  });
  for (const auto& [port, run] : runs) receivers_.try_emplace(port, Receiver{run});
  send();
}

bool EventSharing::was_told(const Problem& what) const {
  const auto last =
      what.ports.begin() + std::min<std::ptrdiff_t>(std::ssize(what.ports), most_shared_ports);
  return !what.ports.empty() && std::all_of(what.ports.begin(), last, [&](PortKey port) {
    const auto found = told_.find(subject_of(port, what.code));
    return found != told_.end() && found->second == what.code;
  });
}

bool EventSharing::on_report(const Finding& event) {
  if (is_of_own_link(event.what, *context_.fabric())) return true;
  if (role_ != Role::master && is_seen_by_every_sm(event.what.code)) {
    if (was_told(event.what)) return false;
    if (role_ == Role::follower) {
      std::erase_if(unreported_,
                    [&](const auto& it) { return context_.now() - it.first > unreported_life; });
      unreported_.emplace_back(context_.now(), event);
      return false;
    }
    for (const PortKey port : event.what.ports) told_.erase(subject_of(port, event.what.code));
  }
  // Both sides of a handover report it.
  if (role_ >= Role::taking_over && event.what.code != "handover") share(event);
  return true;
}

void EventSharing::share(const Finding& event, std::optional<bool> cleared) {
  add({{.run = context_.incarnation(),
        .number = ++own_events_,
        .port = context_.discovery.local_guid(),
        .from = context_.local_name(),
        .severity = event.severity,
        .what = event.what,
        .cleared = cleared},
       context_.now()});
  if (!receivers_.empty() && !send_alarm_.is_set()) send_alarm_.set(20ms, [this] { send(); });
}

void EventSharing::add(Entry entry) {
  if (auto& ports = entry.event.what.ports; ports.size() > most_shared_ports) {
    ports = std::vector(ports.begin(), ports.begin() + most_shared_ports);
  }
  known_.emplace(entry.event.run, entry.event.number);
  entries_.push_back(std::move(entry));
  if (entries_.size() <= most_events) return;
  known_.erase({entries_.front().event.run, entries_.front().event.number});
  entries_.pop_front();
  ++dropped_;
}

void EventSharing::receive(Guid from, const std::string& body) {
  constexpr std::size_t most_told = 100'000;
  for (SharedEvent& event : decode_event_message(body).value_or(std::vector<SharedEvent>{})) {
    if (event.port == context_.discovery.local_guid() || known_.contains({event.run, event.number}))
      continue;
    const Time when = context_.now() - std::chrono::milliseconds{event.age_ms};
    add({std::move(event), when, from});
    const SharedEvent& added = entries_.back().event;
    if (role_ != Role::master && is_seen_by_every_sm(added.what.code)) {
      if (told_.size() > most_told) told_.clear();
      for (const PortKey port : added.what.ports)
        told_[subject_of(port, added.what.code)] = added.what.code;
      std::erase_if(unreported_, [&](const auto& it) { return was_told(it.second.what); });
    }
    context_.report_shared(added);
  }
}

void EventSharing::send() {
  for (auto& [port, receiver] : receivers_) send_to(port, receiver);
}

void EventSharing::when_sent(Time deadline, const Task& done) {
  send();
  const auto has_all = [&](const auto& it) { return it.second.next == dropped_ + entries_.size(); };
  if (context_.now() >= deadline || std::ranges::all_of(receivers_, has_all)) return done();
  context_.executor.at(context_.now() + 5ms,
                       lifetime_.guard([=, this] { when_sent(deadline, done); }));
}

void EventSharing::send_to(Guid port, Receiver& receiver) {
  if (receiver.is_calling) return;
  std::vector<SharedEvent> events;
  std::uint64_t end = std::max(receiver.next, dropped_);
  for (; end < dropped_ + entries_.size() && events.size() < most_events_in_a_message; ++end) {
    const Entry& entry = entries_[end - dropped_];
    if (entry.event.port == port || entry.via == port) continue;
    events.push_back(entry.event);
    events.back().age_ms = (context_.now() - entry.when) / 1ms;
  }
  if (events.empty()) {
    receiver.next = end;
    return;
  }
  receiver.is_calling = true;
  context_.peers.call(
      port, Topic::events, encode_event_message(events),
      lifetime_.guard([this, port, end, run = receiver.run](const PeerReply& reply) {
        const auto found = receivers_.find(port);
        if (found == receivers_.end() || found->second.run != run) return;
        found->second.is_calling = false;
        if (reply.failure) return;
        found->second.next = end;
        send_to(port, found->second);
      }));
}

}  // namespace weft::sm
