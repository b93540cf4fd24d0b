// Keeps one ServedPort open for each local port that the config wants, as drivers are loaded and
// unloaded and the config is reloaded.
#pragma once

#include <list>
#include <map>

#include "sm/daemon/port_selection.hpp"
#include "sm/daemon/served_port.hpp"

namespace weft::weftd {

class ServedPorts {
 public:
  ServedPorts(const DaemonContext& context, LoadedConfig loaded)
      : context_{context}, loaded_{std::move(loaded)} {}

  // Opens the ports that are present, and starts no SM. Throws Error if a named port can never be
  // served, or if there are ports and none can be opened for a reason that waiting does not cure.
  void open();
  // Starts the SMs, and from now on scans for ports that appear and disappear.
  void start();
  // Opens and closes ports to fit the new config. The caller gives it to the SMs.
  void reconfigure(LoadedConfig loaded);
  // Standbys stop first, so that no master hands over to a port of this same daemon.
  void stop(Task stopped);

  [[nodiscard]] std::vector<ServedPort*> all() const;
  // Why a wanted port is not being served.
  [[nodiscard]] const std::vector<Problem>& unserved() const { return unserved_; }
  [[nodiscard]] const mad::LocalHost& host() const { return host_; }
  [[nodiscard]] const LoadedConfig& loaded() const { return loaded_; }

 private:
  struct Served {
    std::unique_ptr<ServedPort> port;
    bool showed_is_sm{};
    unsigned scans_missed{};
    bool closing{};
  };

  [[nodiscard]] bool may_be_spare(const mad::LocalPort& port) const;
  void scan_later();
  void close_lost_ports();
  void open_new_ports();
  std::vector<Problem> open_missing(const PortSelection& selection);
  void report_unserved(const std::vector<Problem>& skipped, std::vector<Problem> unserved);
  void drop_lost_port(Guid port);
  void close_ports_if(const std::function<bool(const ServedPort&)>& chosen, Task done);

  DaemonContext context_;
  LoadedConfig loaded_;
  mad::LocalHost host_;
  std::list<Served> served_;
  std::vector<Problem> skipped_;
  std::vector<Problem> unserved_;
  std::map<Guid, Problem> held_by_other_sm_;
  bool started_{};
  Alarm next_scan_{context_.loop};
  Lifetime lifetime_;
  WorkerThread scanner_{context_.loop};
};

}  // namespace weft::weftd
