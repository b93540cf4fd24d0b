// weft events: prints weftd's event history, and follows new events.
#include <algorithm>
#include <set>
#include <tuple>

#include "tools/cli/command.hpp"
#include "tools/cli/daemon_target.hpp"
#include "tools/daemon/event_filter.hpp"
#include "tools/daemon/render.hpp"

namespace weft {
namespace {

// The daemon's copy of an event may have fewer ports than the database's.
using EventKey = std::tuple<WallTime, std::string, Code, std::string, std::string>;

EventKey key_of_event(const control::PastEvent& event) {
  return {event.time, event.subnet, event.what.code, event.what.place, event.what.fault};
}

class EventsCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {
        .name = "events",
        .summary = "Show what happened in the fabric, and what was done about it",
        .details =
            "The history is kept across restarts, and can be read while weftd is stopped.\n"
            "With --follow and --json, each event is one line of JSON.",
        .examples =
            "weft events --since 2h\nweft events --since 23:00 --until 01:00 --severity warning\n"
            "weft events --since yesterday --node leaf1:7 --code link-down\nweft events --follow"};
  }

  void declare(Options& options) override {
    options.flag("-f,--follow", follow_, "Keep running, and show each new event");
    when_.declare(options, "Start at this time, such as 2h, 02:00, yesterday or 2031-03-09");
    filter_.declare(options);
    target_.declare(options);
  }

  Exit run(Console& console) override {
    if (follow_ && (!when_.until.empty() || !when_.file.empty())) {
      refuse_usage("--follow", "goes on for as long as weftd runs",
                   "Leave out --until and --history.");
    }
    filter_.period = history::parse_period(when_.since, when_.until, wall_now());
    control::Request request = target_.narrowed({.command = "events"});
    if (!when_.since.empty()) request.since = filter_.period.since;
    const control::Reply reply = gather(request, console);
    if (follow_) return follow(request, *reply.events, console);
    if (console.wants_json()) {
      console.print(to_json(reply));
    } else {
      for (const control::PastEvent& event : *reply.events) print_past_event(event, console);
    }
    return Exit::fine;
  }

 private:
  // The database reaches further back. The daemon has what could not be written to it.
  control::Reply gather(const control::Request& request, Console& console) {
    control::Reply reply;
    std::optional<Problem> no_daemon;
    try {
      if (when_.file.empty()) reply = control::ask(target_.socket(), request);
    } catch (const Error& error) {
      const Code code = error.problem().code;
      if (follow_ || (code != "no-daemon" && code != "no-answer")) throw;
      no_daemon = error.problem();
    }
    FabricSource source{.ca = request.ca.value_or("")};
    if (request.port) source.port = raw(*request.port);

    std::vector<control::PastEvent> events;
    Fabric known;
    try {
      const Past past{when_.file, target_.socket(), source};
      if (no_daemon && past.readers().empty()) throw Error{past.with_advice(*no_daemon, console)};
      if (filter_.names_nodes()) known = past.fabric();
      events = stored_events(past);
    } catch (const Error& error) {
      if (no_daemon || !when_.file.empty()) throw;
      reply.problems.push_back(error.problem());
      console.warn(error.problem());
    }
    if (no_daemon) console.note("weftd does not answer, so these events are from its history.");

    std::set<EventKey> stored;
    for (const control::PastEvent& event : events) stored.insert(key_of_event(event));
    for (control::PastEvent& event : reply.events.value_or(std::vector<control::PastEvent>{})) {
      if (follow_) shown_.insert(key_of_event(event));
      if (!stored.contains(key_of_event(event))) events.push_back(std::move(event));
    }
    if (follow_) shown_.merge(stored);
    filter_.find_nodes(known, source, console);
    std::erase_if(events, [&](const control::PastEvent& event) { return !filter_.admits(event); });
    std::ranges::stable_sort(events, {}, &control::PastEvent::time);
    reply.events = std::move(events);
    return reply;
  }

  [[nodiscard]] std::vector<control::PastEvent> stored_events(const Past& past) const {
    std::vector<control::PastEvent> events;
    for (const history::Reader& reader : past.readers()) {
      for (control::PastEvent& event :
           reader.events(filter_.period, filter_.least, filter_.codes)) {
        if (past.is_chosen(event.subnet)) events.push_back(std::move(event));
      }
    }
    return events;
  }

  Exit follow(const control::Request& request, const std::vector<control::PastEvent>& earlier,
              Console& console) const {
    const auto show = [&](const control::PastEvent& event) {
      if (console.wants_json()) {
        console.write(encode(event));
      } else {
        print_past_event(event, console);
      }
      console.flush();
    };
    std::ranges::for_each(earlier, show);
    control::follow_events(target_.socket(), request, [&](const control::PastEvent& event) {
      if (filter_.admits(event) && !shown_.contains(key_of_event(event))) show(event);
    });
    console.note("weftd has ended the connection.");
    return Exit::problems_found;
  }

  DaemonTarget target_;
  PastFlags when_;
  EventFilter filter_;
  bool follow_{};
  std::set<EventKey> shown_;
};

}  // namespace

std::unique_ptr<Command> events_command() { return std::make_unique<EventsCommand>(); }

}  // namespace weft
