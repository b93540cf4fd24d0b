#include "sm/daemon/event_dispatcher.hpp"

#include <algorithm>

namespace weft::weftd {
namespace {

bool is_requested(const control::Request& request, const control::PastEvent& event) {
  if (request.since && event.time < *request.since) return false;
  return event.subnet.empty() ||
         ((!request.ca || event.subnet.starts_with(*request.ca + ':')) &&
          (!request.port || event.subnet.ends_with(':' + to_string(*request.port))));
}

}  // namespace

EventDispatcher::EventDispatcher(EventLoop& loop, WorkerThread& disk, Log& log,
                                 const std::string& directory)
    : log_{log},
      history_{disk, directory, sink()},
      program_{loop, [this](Finding event) { record("", std::move(event)); }} {}

void EventDispatcher::report(const std::string& subnet, Finding event) {
  const control::PastEvent past = record(subnet, std::move(event));
  if (!program_path_.empty()) program_.run(program_path_, past);
}

control::PastEvent EventDispatcher::report_finding(const std::string& subnet, Finding finding,
                                                   bool cleared) {
  control::PastEvent past = record(subnet, std::move(finding), cleared);
  if (!program_path_.empty()) program_.run(program_path_, past);
  return past;
}

control::PastEvent EventDispatcher::record(const std::string& subnet, Finding event,
                                           std::optional<bool> cleared) {
  const std::string line = to_string(event.what);
  log_.write(event.severity, subnet.empty() ? line : fmt::format("[{}] {}", subnet, line));

  control::PastEvent past{
      .time = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now()),
      .severity = event.severity,
      .subnet = subnet,
      .what = std::move(event.what),
      .cleared = cleared};
  publish(past);
  return past;
}

void EventDispatcher::add_shared(const std::string& subnet, const sm::SharedEvent& event) {
  const std::string id = fmt::format("{:x}-{}", event.run, event.number);
  // It may be in the history from before a restart, or have come by another local port.
  if (history_.has(id) || own_ports_.contains(event.port)) return;
  const auto now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  publish({.time = now - std::chrono::milliseconds{event.age_ms},
           .severity = event.severity,
           .subnet = subnet,
           .what = event.what,
           .cleared = event.cleared,
           .from = event.from,
           .id = id});
}

void EventDispatcher::publish(const control::PastEvent& past) {
  history_.add(past);
  std::erase_if(followers_, [](const Follower& follower) { return !follower.client->is_open(); });
  for (const Follower& follower : followers_) {
    if (is_requested(follower.request, past)) {
      follower.client->send(encode(control::Reply{.events = std::vector{past}}));
    }
  }
}

void EventDispatcher::answer(const control::Request& request, const ClientPointer& client) {
  control::Reply reply{.version = WEFT_VERSION, .events = std::vector<control::PastEvent>{}};
  for (const control::PastEvent& event : history_.events()) {
    if (is_requested(request, event)) reply.events->push_back(event);
  }
  // Another SM's events may have come late. This host's own keep their order, whatever its clock
  // did.
  auto& events = *reply.events;
  for (auto event = events.begin(); event != events.end(); ++event) {
    if (!event->from) continue;
    auto place = event;
    while (place != events.begin() && std::prev(place)->time > event->time) --place;
    std::rotate(place, event, std::next(event));
  }
  client->send(encode(reply));
  std::erase_if(followers_, [](const Follower& follower) { return !follower.client->is_open(); });
  if (!request.follow) return;
  client->become_follower();
  followers_.push_back({request, client});
}

}  // namespace weft::weftd
