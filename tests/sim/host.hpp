// A Linux host as its SA sees it: IPoIB's joins, and path queries, with the kernel's own masks.
#pragma once

#include <map>
#include <memory>

#include "tests/sim/kernel.hpp"

namespace weft::sim {

struct HostOptions {
  std::vector<PKey> interfaces{default_partition};  // an IPoIB interface for each
  bool ip_groups = true;  // also IPv4 all-hosts, IPv6 all-nodes and a solicited-node group
};

struct Membership {
  PKey partition{};
  std::uint8_t join_state = 1;
  bool joined{};  // false again while it rejoins
  Lid mlid{};     // of the last join that succeeded
  unsigned requests{}, timeouts{};
  std::uint16_t status{};  // of the last reply
  std::vector<std::uint8_t> record;
};

struct PathAnswer {
  bool done{};
  bool answered{};
  std::uint16_t status{};
  Lid source{}, destination{};
  PKey pkey{};
  std::uint8_t sl{}, hop_limit{};
  Mtu mtu{};
  std::uint8_t rate_code{};
  bool reversible{};

  [[nodiscard]] bool ok() const { return answered && status == 0; }
};

// The values are their component masks.
enum class PathClient : std::uint64_t { ipoib = 0x340C, rdma_cm = 0x780F, srp = 0x300F };

Gid broadcast_group(PKey partition = default_partition);
Gid ipv4_group(std::uint32_t address, PKey partition = default_partition);

// It joins the moment its port is Active, and again only after ClientReregister, a link bounce, or
// a change of LID, SM LID or P_Key index. It lasts through reboots, and must not outlive the
// network.
class Host {
 public:
  Host(Network& network, Port& port, HostOptions options = {});

  // Joined once the partition's broadcast group is, and with its values.
  void join(const Gid& group, PKey partition = default_partition, std::uint8_t join_state = 1);
  void leave(const Gid& group);
  // One try, of a second. The answer is filled in as the network runs.
  std::shared_ptr<const PathAnswer> query_path(const Gid& to, PKey partition = default_partition,
                                               PathClient client = PathClient::ipoib);

  [[nodiscard]] const std::map<Gid, Membership>& groups() const { return groups_; }
  // Of every group whose partition the port is in; false while the port is not Active.
  [[nodiscard]] bool has_joined_all() const;
  [[nodiscard]] Port& port() const { return port_; }

  std::function<void()> on_reply;  // after each answer or timeout has been taken in

 private:
  using Handler = std::function<void(Message*)>;  // null for a timeout

  void on_event(PortEvent event);
  void restart();
  void send_join(const Gid& group, Duration backoff);
  void on_join_reply(const Gid& group, Duration backoff, Message* reply);
  [[nodiscard]] Message member_request(std::uint8_t method, const Gid& group) const;
  [[nodiscard]] std::vector<std::optional<std::uint16_t>> pkey_indexes() const;
  void ask(Message request, Duration timeout, Handler handler);

  Network& network_;
  Port& port_;
  HostOptions options_;
  UmadFile file_;
  int agent_;
  std::uint32_t last_transaction_{};
  std::map<std::uint32_t, Handler> handlers_;
  std::map<Gid, Membership> groups_;
  std::vector<std::optional<std::uint16_t>> indexes_;
  std::shared_ptr<bool> round_;  // replaced at each restart, which voids what was under way
};

// A Host on every cabled adapter port.
std::deque<Host> start_hosts(Network& network, const HostOptions& options = {});

}  // namespace weft::sim
