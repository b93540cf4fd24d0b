// A weftd on the strict simulator: a manager, its process, its log and its disk.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sm/manager/manager.hpp"
#include "sm/peers/peer_seal.hpp"
#include "tests/sim/process.hpp"

namespace weft::scenario {

class Sm {
 public:
  // Does not start it.
  Sm(sim::Network& network, sim::Port& port, config::Config config = {});

  // Starts a new process, with nothing but what is on its disk.
  Sm& start();
  // As a tool: it does not claim the port.
  sm::Outcome dry_run();
  void kill();
  // As SIGTERM. It takes some simulated time.
  void stop();
  // Finishes the writes to the disk that are under way.
  void sync();

  // These run the network until the manager has answered.
  sm::Outcome settled();
  sm::Outcome sweep(bool rebalance = false);
  sm::Outcome reload(bool force = false);
  sm::Outcome preview();
  sm::Outcome hand_over(std::optional<Guid> to = {});
  sm::Outcome drain(const sim::Port& place, bool drained = true);

  [[nodiscard]] bool is_running() const { return process && process->is_alive(); }
  [[nodiscard]] bool is(SmState state) const;
  [[nodiscard]] sm::Status status() const { return manager->status(); }
  // The lines of the log that have this code; all lines for none.
  [[nodiscard]] std::string log(std::string_view code = {}) const;
  [[nodiscard]] std::size_t count(std::string_view code) const;

  sim::Network& network;
  sim::Port& port;
  config::Config config;
  sm::StoredState disk;
  bool disk_is_full{};
  Duration sync_time{};  // that each write takes. A process that is killed meanwhile loses it
  std::vector<Finding> events;
  std::vector<sm::SharedEvent> shared_events;  // of other SMs
  std::vector<std::string> received;           // passed commands and neighbours' messages
  std::function<void(const Finding&)> on_event;
  std::function<void()> on_store;
  std::unique_ptr<sim::Process> process;
  std::unique_ptr<sm::PeerSeal> seal;
  std::unique_ptr<sm::Manager> manager;

 private:
  void launch();
  void store(const sm::StoredState& state);
  sm::Outcome await(const std::function<void(sm::OutcomeHandler)>& ask);

  std::optional<sm::Outcome> settled_;
  std::uint64_t stores_{};
  std::optional<sm::StoredState> unsynced_;
};

config::Config with_priority(std::uint8_t priority);

// Everyone limited in the default partition, and hosts whose names match full in 0x8002, with
// IPoIB.
config::Access storage_partition(const std::string& pattern);

}  // namespace weft::scenario
