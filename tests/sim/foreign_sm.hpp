// Another vendor's SM as the election sees it, with OpenSM's habits: key 1, a slow poll, and no
// ACKNOWLEDGE. It programs nothing.
#pragma once

#include "tests/sim/kernel.hpp"

namespace weft::sim {

class ForeignSm {
 public:
  ForeignSm(Network& network, Port& port, std::uint8_t priority, SmState state);
  ForeignSm(const ForeignSm&) = delete;
  ForeignSm& operator=(const ForeignSm&) = delete;
  ~ForeignSm();

  // As a standby, polls this SM every 10 s, and becomes master after five polls with no master.
  void watch(Port& master);
  // Sends HANDOVER once, and stands by.
  void hand_over(Port& successor);

  SmInfo info;
  std::vector<std::uint32_t> controls;  // the modifier of each Set(SMInfo) that it accepted

 private:
  void receive(Delivery delivery);
  [[nodiscard]] bool obey(std::uint32_t control, SmState sender);
  void poll(Port& master, unsigned unanswered);
  void ask(Port& other, std::uint8_t method, std::uint32_t modifier);
  void describe_self(Span data);

  Network& network_;
  Port& port_;
  UmadFile file_;
  std::map<std::uint8_t, int> agents_;  // by class
  bool heard_master_{};
  std::shared_ptr<bool> watch_;  // replaced to end the polls under way
};

}  // namespace weft::sim
