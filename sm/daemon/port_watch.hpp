// Connects the watcher of one local port to the daemon's events, the silences, a thread for its
// checks, and the file in which it keeps what it has learnt of links and cables.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "mad/local_ports.hpp"
#include "sm/daemon/event_dispatcher.hpp"
#include "sm/daemon/host_silences.hpp"
#include "sm/manager/admin_command.hpp"
#include "sm/watch/watcher.hpp"

namespace weft::weftd {

class PortWatch {
 public:
  struct Surroundings {
    EventLoop& loop;
    WorkerThread& disk;
    EventDispatcher& events;
    mad::Window& window;
    const sm::Manager& manager;
    std::function<void(sm::AdminCommand)> execute;
    std::function<void(const discovery::SamplePointer&)> on_sample;
    std::function<void(const control::PastEvent&)> on_event;
  };

  PortWatch(Surroundings around, const mad::LocalPort& port, const config::Config& config);

  [[nodiscard]] watch::Watcher& watcher() { return watcher_; }
  // Fills in `findings` and `silenced`, to go with the report's `problems`.
  void add_findings(control::SubnetReport& report, const sm::Status& status);

 private:
  watch::Watcher::Hooks make_hooks();
  [[nodiscard]] std::vector<Finding> open_in_history(const Fabric& fabric) const;
  watch::Memory load();
  void store(const watch::Memory& memory);

  Surroundings around_;
  std::string label_, path_;
  HostSilences silences_;
  Time silences_read_{};
  bool store_has_failed_{};
  WorkerThread checker_;
  Lifetime lifetime_;
  watch::Watcher watcher_;
};

}  // namespace weft::weftd
