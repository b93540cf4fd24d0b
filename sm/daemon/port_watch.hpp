// Connects the watcher of one local port to the daemon's events, the silences, a thread for its
// checks, and the place of its memory: the SM's stored state, or a monitor's own file.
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
    bool is_monitor{};
  };

  PortWatch(Surroundings around, const mad::LocalPort& port, const config::Config& config);

  [[nodiscard]] watch::Watcher& watcher() { return watcher_; }
  // Fills in `findings` and `silenced`, to go with the report's `problems`.
  void add_findings(control::SubnetReport& report, const sm::Status& status);

 private:
  watch::Watcher::Hooks make_hooks();
  watch::Memory load();
  void store(const watch::Memory& memory);

  Surroundings around_;
  std::string label_, path_;
  HostSilences silences_;
  Time silences_read_{};
  bool store_has_failed_{};
  watch::Memory own_memory_;  // of a monitor
  WorkerThread checker_;
  Lifetime lifetime_;
  watch::Watcher watcher_;
};

}  // namespace weft::weftd
