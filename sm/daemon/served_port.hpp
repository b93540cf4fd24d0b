// One local port and the SM that runs on it, connected to the event loop, its state file and the
// daemon's events.
#pragma once

#include "config/load.hpp"
#include "discovery/counter_sample.hpp"
#include "sm/daemon/event_dispatcher.hpp"
#include "sm/daemon/mad_receiver.hpp"
#include "sm/daemon/port_watch.hpp"
#include "sm/daemon/record_file.hpp"
#include "sm/daemon/state_file.hpp"
#include "sm/manager/recorder.hpp"
#include "sm/peers/peer_seal.hpp"

namespace weft::weftd {

using LoadedConfig = std::shared_ptr<const config::Loaded>;

// What all the ports of a daemon share.
struct DaemonContext {
  EventLoop& loop;
  WorkerThread& disk;
  EventDispatcher& events;
  RecordFile* record{};  // null unless inputs are recorded
  bool dry_run{};        // set IsSM on no port, and write no file
  // Gets each finished sample of a subnet's counters, with the findings that have been raised and
  // not cleared, on the loop. It may be empty.
  std::function<void(const std::string& subnet, const discovery::SamplePointer&,
                     const std::vector<Problem>& raised)>
      on_sample;
  // Gets the commands that other SMs pass to a local port, on the loop. It may be empty.
  std::function<void(Guid port, const sm::PassedCommand&)> on_passed_command;
  bool watches{};  // weftd runs as a service
  bool monitor{};  // and it is no SM
};

class ServedPort {
 public:
  // Opens the port, or throws Error. `on_port_gone` may destroy this object. `may_be_spare` says
  // whether the host can do without this port.
  ServedPort(const DaemonContext& context, const mad::LocalPort& port, const config::Loaded& loaded,
             Task on_port_gone, std::function<bool()> may_be_spare);

  [[nodiscard]] const mad::LocalPort& local_port() const { return transport_.port(); }
  [[nodiscard]] const std::string& label() const { return label_; }  // "mlx5_0:1"
  [[nodiscard]] const sm::Manager& manager() const { return *manager_; }
  [[nodiscard]] const std::set<PortKey>& drained() const { return drained_; }
  // In this run or, as its stored leases show, in an earlier one.
  [[nodiscard]] bool has_had_link() const;
  // Whether its lack of a link is only a note. The events, the status and the metrics all go by
  // this. A port that is asked about by its number is never spare.
  [[nodiscard]] bool is_spare(bool is_asked_for = false) const {
    return !is_asked_for && !has_had_link() && may_be_spare_();
  }
  // Its cable is gone for good, so it counts as never having had a link.
  void set_retired(bool retired) { retired_ = retired; }
  void add_findings(control::SubnetReport& report, const sm::Status& status) const {
    if (watch_) watch_->add_findings(report, status);
  }
  // Runs the task once, when the findings are those of the present fabric or the port is closed.
  void when_checked(Task task);
  // The last sample of the counters. Null unless this is the master or a monitor, and has one.
  [[nodiscard]] discovery::SamplePointer sample() const {
    return watch_ ? watch_->watcher().sample() : nullptr;
  }
  // count_hosts(), done once for each Fabric, because scripts poll the status.
  [[nodiscard]] std::size_t hosts_in(const std::shared_ptr<const Fabric>& fabric) const;
  [[nodiscard]] sm::ConfigPointer config_for_port(const config::Config& config) const;

  // A config in the command gets this port's overrides. `done` runs from the loop, not from inside
  // the SM, so it may do anything. If the port is closed first, it gets a refusal.
  void execute(sm::AdminCommand command, sm::OutcomeHandler done = nullptr);

  // Gets the messages of Topic::cluster, from inside the SM. It may be empty.
  std::function<void(Guid from, const std::string& message)> on_neighbour;

 private:
  void start_watch(const DaemonContext& context, const config::Config& config);
  [[nodiscard]] bool sees_link() const;
  void tell_time();
  void on_packet(const mad::Packet& packet);
  void give_to_manager(const mad::Packet& packet);

  EventLoop& loop_;
  mad::UmadTransport transport_;
  sm::PeerSeal seal_;
  std::string label_;
  StateFile state_file_;
  std::set<PortKey> drained_;
  mutable bool had_link_{};
  bool retired_{};
  std::function<bool()> may_be_spare_;
  bool is_monitor_;
  mutable std::weak_ptr<const Fabric> counted_fabric_;
  mutable std::size_t host_count_{};
  mad::Window counter_window_;  // for counters and registers, which the SM neither sees nor records
  std::optional<sm::Recorder> recorder_;
  std::unique_ptr<sm::Manager> manager_;
  std::unique_ptr<PortWatch> watch_;
  Alarm port_gone_{loop_};
  Alarm next_time_{loop_};
  MadReceiver receiver_;
};

Problem spare_note(const mad::LocalPort& port);

struct PortOutcome {
  mad::LocalPort port;
  sm::Outcome outcome;
};

// Gives the command to every port, and gathers the outcomes in the order of the ports.
void execute_on_all(const std::vector<ServedPort*>& ports, const sm::AdminCommand& command,
                    std::function<void(const std::vector<PortOutcome>&)> done);

}  // namespace weft::weftd
