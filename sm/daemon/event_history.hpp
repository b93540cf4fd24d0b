// Keeps the latest events in memory, and across restarts in events.jsonl and events.jsonl.1.
#pragma once

#include <deque>
#include <set>

#include "control/messages.hpp"
#include "sm/daemon/event_loop.hpp"

namespace weft::weftd {

class EventHistory {
 public:
  static constexpr std::size_t most_events = 10'000;
  static constexpr std::size_t most_ports = 64;  // of one event
  static constexpr std::size_t bytes_per_file = 2 << 20;

  // Reads what earlier runs left, skipping damaged lines. With no directory, nothing is stored.
  EventHistory(WorkerThread& disk, const std::string& directory, EventSink report);

  void add(control::PastEvent event);
  [[nodiscard]] bool has(const std::string& id) const { return ids_.contains(id); }
  [[nodiscard]] const std::deque<control::PastEvent>& events() const { return events_; }

  // Gets each new event, with all its ports. It may be empty.
  std::function<void(const control::PastEvent&)> on_added;

 private:
  struct WriteQueue;

  void read(const std::string& path);
  void remember(control::PastEvent event);

  WorkerThread& disk_;
  std::string path_;
  EventSink report_;
  std::deque<control::PastEvent> events_;
  std::set<std::string> ids_;  // of the other SMs' events among those
  std::shared_ptr<WriteQueue> queue_;
  bool failure_reported_{};
  Lifetime lifetime_;
};

}  // namespace weft::weftd
