// Hands events and samples to the history's writer, on a thread of its own, so that a slow or a
// full disk delays neither the SM nor its state file. What waits for the disk is bounded.
#pragma once

#include <memory>
#include <string>

#include "config/config.hpp"
#include "discovery/counter_sample.hpp"
#include "sm/daemon/event_dispatcher.hpp"

namespace weft::weftd {

class HistoryKeeper {
 public:
  // Takes every event from now on.
  HistoryKeeper(EventLoop& loop, EventDispatcher& events, const config::Daemon& settings);
  HistoryKeeper(const HistoryKeeper&) = delete;
  HistoryKeeper& operator=(const HistoryKeeper&) = delete;
  // Writes what still waits.
  ~HistoryKeeper();

  // Only the limits change. The directory and its groups stay as they were at start-up.
  void reconfigure(const config::Daemon& settings);
  void add(const std::string& subnet, const discovery::SamplePointer& sample,
           const std::vector<Problem>& raised);
  // Lets those who know the daemon's socket find its history, even after it has stopped.
  void link_beside(const std::string& socket) const;

 private:
  struct Shared;
  struct Result;

  void add(const control::PastEvent& event);
  void write();
  void on_written(const Result& result);

  EventDispatcher& events_;
  std::shared_ptr<Shared> shared_;
  bool is_enabled_{};
  unsigned writes_until_resumed_{};  // 0 unless writing has failed
  bool has_lost_samples_{};
  Alarm retry_;
  Lifetime lifetime_;
  WorkerThread thread_;
};

}  // namespace weft::weftd
