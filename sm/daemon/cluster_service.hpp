// weftd's part in a switchless cluster. It watches the served ports, passes records to and from the
// neighbours, stores them, and answers `weft` about them. Where every port leads to a switch, it
// sends and stores nothing.
#pragma once

#include "cluster/exchange.hpp"
#include "sm/daemon/request_server.hpp"
#include "sm/daemon/served_ports.hpp"

namespace weft::weftd {

class ClusterService {
 public:
  ClusterService(const DaemonContext& context, const ServedPorts& ports);

  // Stores what is unsaved, and stops watching, so that ports which close are not taken for lost.
  void stop();

  // The requests "cluster" and "forget". Throws Error.
  void answer(const control::Request& request, const ClientPointer& client);

 private:
  using Stored = std::function<void(const std::optional<Problem>& failure)>;

  void tick();
  void observe();
  void read_addresses();
  void adopt(ServedPort& served);
  void send_due();
  void forget(const control::Request& request, const ClientPointer& client);
  void save(Stored done = nullptr);
  [[nodiscard]] std::string path_for(Guid port) const;

  DaemonContext context_;
  const ServedPorts& ports_;
  std::string directory_;
  cluster::Exchange exchange_;
  bool is_watching_{};  // a port has, or has had, a cable straight to another host
  bool is_stopped_{};
  std::uint64_t saved_revision_{};
  Time next_save_;
  bool cannot_save_{};
  using Addresses = std::map<Guid, std::vector<std::uint32_t>>;
  std::optional<Addresses> addresses_;
  Time next_addresses_;
  WorkerThread address_reader_{context_.loop};
  Alarm next_tick_, next_send_;
  Lifetime lifetime_;
};

}  // namespace weft::weftd
