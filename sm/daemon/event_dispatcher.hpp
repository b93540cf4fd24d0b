// Sends each event to the log, the history, the clients of `weft events --follow`, and the program
// that daemon.event_program names.
#pragma once

#include <set>

#include "sm/daemon/event_history.hpp"
#include "sm/daemon/event_program.hpp"
#include "sm/daemon/log.hpp"
#include "sm/daemon/request_server.hpp"
#include "sm/manager/hooks.hpp"

namespace weft::weftd {

class EventDispatcher {
 public:
  // With no directory, the history is not stored.
  EventDispatcher(EventLoop& loop, WorkerThread& disk, Log& log, const std::string& directory);

  void set_program(std::string program) { program_path_ = std::move(program); }
  void copy_to(std::function<void(const control::PastEvent&)> taker) {
    history_.on_added = std::move(taker);
  }

  // `subnet` is empty for what concerns the whole daemon.
  void report(const std::string& subnet, Finding event);
  void report(Finding event) { report("", std::move(event)); }
  // For a finding of the watch, which is first raised and later cleared.
  control::PastEvent report_finding(const std::string& subnet, Finding finding, bool cleared);
  EventSink sink(const std::string& subnet = "") {
    return [this, subnet](Finding event) { report(subnet, std::move(event)); };
  }
  // Another SM's event, which has been logged, and has run the program, on that SM's host.
  void add_shared(const std::string& subnet, const sm::SharedEvent& event);
  void note_own_port(Guid port) { own_ports_.insert(port); }

  // Sends the past events that the request asks for, and the new ones too if it follows.
  void answer(const control::Request& request, const ClientPointer& client);

 private:
  struct Follower {
    control::Request request;
    ClientPointer client;
  };

  // Does all but run the event program.
  control::PastEvent record(const std::string& subnet, Finding event,
                            std::optional<bool> cleared = {});
  void publish(const control::PastEvent& past);

  Log& log_;
  EventHistory history_;
  std::vector<Follower> followers_;
  std::set<Guid> own_ports_;
  std::string program_path_;
  EventProgram program_;
};

}  // namespace weft::weftd
