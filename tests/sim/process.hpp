// A program on a simulated port: the one place where the simulator meets the product's interfaces.
#pragma once

#include <deque>
#include <memory>

#include "base/executor.hpp"
#include "mad/transport.hpp"
#include "tests/sim/kernel.hpp"

namespace weft::sim {

// It must not outlive its network. Destroying it kills it.
class Process final : public mad::Transport, public Executor {
 public:
  // On any end port. It starts as a tool, which gets responses only.
  Process(Network& network, Port& port);
  ~Process() override;

  // Takes SMP and SA requests from now on, and holds issm. False if another SM is on the port.
  bool claim_sm();

  // No task or packet is run after this. The power going off does it too.
  void kill();
  // As SIGSTOP: tasks and packets wait, and the port still says IsSM.
  void pause() { paused_ = true; }
  void resume();

  [[nodiscard]] bool is_alive() const { return file_ != nullptr; }
  [[nodiscard]] bool is_paused() const { return paused_; }
  [[nodiscard]] Port& port() const { return port_; }

  std::error_code send(const mad::Address& to, mad::Bytes message, Duration patience) override;
  [[nodiscard]] Time now() const override { return network_.now(); }
  void at(Time when, Task task) override;
  void offload(Task work, Task done) override;

  std::function<void(const mad::Packet&)> on_packet;
  Duration offload_time = 1ms;  // that each job takes
  // A process that is starved of CPU runs its loop only this often. Each turn runs the tasks that
  // are due, and then reads the packets that had come by its start.
  Duration between_turns{};

 private:
  int agent_for(std::uint8_t management_class);
  void receive(Delivery delivery);
  void run(Task task, bool is_packet = false);
  void take_turn();

  Network& network_;
  Port& port_;
  std::unique_ptr<UmadFile> file_;
  std::map<std::uint8_t, int> agents_;  // by class
  bool holds_issm_{};
  bool paused_{};
  std::deque<Task> backlog_, tasks_of_turn_, packets_of_turn_;
  Time worker_free_;
  std::shared_ptr<Process*> self_;  // null once killed
};

}  // namespace weft::sim
