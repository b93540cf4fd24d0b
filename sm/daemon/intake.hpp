// Brings a port's packets to the loop.
//
// The loop reads them itself, a bounded batch at a time, for as long as they keep coming. Only when
// they stop does a thread wait in its place, since ibsim's descriptor cannot be given to epoll. So
// a busy port costs no switch between threads, and the only queue is the kernel's.
#pragma once

#include <span>

#include "mad/umad_transport.hpp"
#include "sm/daemon/loop.hpp"

namespace weft::weftd {

// The order in which a batch is served. A late SMInfo would start an election.
enum class Urgency { sm_info, replies_and_traps, administration };

Urgency urgency_of(const mad::Packet& packet);

class Intake {
 public:
  using PacketHandler = std::function<void(const mad::Packet&)>;

  // Neither handler may destroy the intake.
  Intake(Loop& loop, mad::UmadTransport& transport, PacketHandler on_packet, Task on_port_gone);
  ~Intake();

 private:
  void watch();
  void serve_batch(Duration patience);
  void hand_to_watcher();

  Loop& loop_;
  mad::UmadTransport& transport_;
  PacketHandler on_packet_;
  Task on_port_gone_;
  std::vector<mad::Packet> batch_;
  Lifetime lifetime_;
  Task ring_;
  Alarm next_batch_{loop_};

  std::mutex mutex_;
  std::condition_variable changed_;
  bool watching_ = true;
  bool ending_{};
  std::thread watcher_;
};

}  // namespace weft::weftd
