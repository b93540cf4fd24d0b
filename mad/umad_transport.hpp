// Sends and receives MADs on a local port, through libibumad.
#pragma once

#include <array>
#include <vector>

#include "mad/header.hpp"
#include "mad/local_ports.hpp"
#include "mad/transport.hpp"

namespace weft::mad {

// Every role may send requests of any class. They differ in which requests they receive.
enum class Role {
  client,
  ping_server,     // ibping's
  subnet_manager,  // SMPs, traps and the SA's; the port shows IsSM for as long as it is open
};

// One thread sends and receives. Another may sit in wait().
class UmadTransport final : public Transport {
 public:
  enum class Received { packet, nothing, port_gone };

  // Throws Error: no-permission, no-driver, port-gone, class-refused, port-has-sm, port-in-use.
  UmadTransport(LocalPort port, Role role);
  UmadTransport(const UmadTransport&) = delete;
  UmadTransport& operator=(const UmadTransport&) = delete;
  ~UmadTransport() override;

  std::error_code send(const Address& to, Bytes message, Duration patience) override;
  // Reuses the packet's memory. It may give up early, on a signal.
  Received receive(Packet& packet, Duration patience);
  // True if receive() would not block.
  [[nodiscard]] bool wait(Duration patience) const;
  // Ends a wait() soon, by sending an SMP to the local adapter.
  void wake();

  [[nodiscard]] const LocalPort& port() const { return port_; }
  [[nodiscard]] bool awaits_replies() const { return awaited_ > 0; }

 private:
  void open_and_claim();
  void close();
  void register_or_throw(Class management_class, std::initializer_list<Method> served);
  int register_class(Class management_class, std::initializer_list<Method> served);
  void claim_as_sm();
  [[nodiscard]] int fd_of(Class management_class) const;
  std::optional<std::uint16_t> pkey_index_of(PKey partition);
  Received receive_from(int fd, Packet& packet, int timeout_ms);

  LocalPort port_;
  Role role_;
  int smp_fd_ = -1;
  int general_fd_ = -1;  // the same, unless the adapter is split
  int issm_fd_ = -1;
  std::array<int, 256> agents_{};  // by class; negative until it is registered
  std::vector<std::uint8_t> outgoing_, incoming_;
  std::size_t awaited_{};
  std::vector<PKey> pkeys_;
  std::optional<Time> pkeys_read_;
};

// For main() to return, once all is saved. A library's exit handler may hang: ibsim's does if a
// packet comes just then. It gets two seconds, as it frees this client's place in the simulator.
int exit_surely(int code);

}  // namespace weft::mad
