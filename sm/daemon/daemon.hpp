// weftd as a service. It opens the sockets and the ports, and handles signals, control requests and
// reloads until it is told to stop.
#pragma once

#include <optional>

#include "sm/daemon/cluster_service.hpp"
#include "sm/daemon/command_passing.hpp"
#include "sm/daemon/history_keeper.hpp"
#include "sm/daemon/listening_sockets.hpp"
#include "sm/daemon/metrics_exporter.hpp"
#include "sm/daemon/systemd_notifier.hpp"

namespace weft::weftd {

class Daemon {
 public:
  // Opens the ports and the sockets, or throws Error. It stops the loop when it has ended.
  Daemon(const DaemonContext& context, Log& log, SystemdNotifier& systemd, HistoryKeeper& history,
         config::Sources sources, LoadedConfig loaded);

 private:
  void open_control_socket();
  void on_signal(int signal);
  DaemonContext with_own_hooks(DaemonContext context);
  void on_request(const std::string& line, const ClientPointer& client, bool may_act);
  void tell_names(const ClientPointer& client);
  void route(const control::Request& request, const ReplyHandler& reply);
  // Any request but for events, whether it came from the socket or from another host.
  void carry_out(const control::Request& request, const ReplyHandler& reply);
  void reload(const control::Request& request, const ReplyHandler& reply);
  void apply_config(const LoadedConfig& loaded, const control::Request& request,
                    const ReplyHandler& reply);
  void reopen_log();
  void show_status();
  void stop();

  EventLoop& loop_;
  EventDispatcher& events_;
  Log& log_;
  SystemdNotifier& systemd_;
  HistoryKeeper& history_;
  config::Sources sources_;
  ServedPorts ports_;
  CommandPassing passing_{ports_, std::bind_front(&Daemon::carry_out, this)};
  config::Daemon at_start_;
  std::optional<ClusterService> cluster_;
  std::optional<ControlSocket> socket_;
  std::optional<RequestServer> control_, control_for_readers_;
  std::optional<MetricsExporter> exporter_;
  Alarm next_status_{loop_};
  unsigned reloads_queued_{};
  bool stopping_{};
  WorkerThread loader_{loop_};
  WorkerThread user_lookups_{loop_};
  WorkerThread name_writer_{loop_};
};

}  // namespace weft::weftd
