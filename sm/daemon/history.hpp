// The latest events, kept across restarts in two files of JSON lines.
#pragma once

#include <deque>

#include "control/messages.hpp"
#include "sm/daemon/loop.hpp"

namespace weft::weftd {

class History {
 public:
  static constexpr std::size_t most_events = 10'000;
  static constexpr std::size_t bytes_per_file = 2 << 20;

  // Reads what earlier runs left, skipping damaged lines. With no directory, nothing is stored.
  History(Worker& disk, const std::string& directory, EventSink report);

  void add(control::PastEvent event);
  [[nodiscard]] const std::deque<control::PastEvent>& events() const { return events_; }

 private:
  struct Outbox;

  void read(const std::string& path);
  void remember(control::PastEvent event);

  Worker& disk_;
  std::string path_;
  EventSink report_;
  std::deque<control::PastEvent> events_;
  std::shared_ptr<Outbox> outbox_;
  bool complained_{};
  Lifetime lifetime_;
};

}  // namespace weft::weftd
