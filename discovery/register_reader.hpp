// Reads the vendor's registers of one device. It first asks what the device supports, then reads
// one register at a time, as firmware serves them, and stops asking for one that keeps failing.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "discovery/discovery.hpp"
#include "mad/registers.hpp"

namespace weft::discovery {

// Whether LID-routed packets can pass between the local port and this end port.
bool is_reached_by_lid(const Fabric& fabric, PortId end_port);

// Its pending requests own it, so it ends with them or with their batch.
class RegisterReader : public std::enable_shared_from_this<RegisterReader> {
 public:
  using Handler = std::function<void(mad::Bytes)>;

  // Without `routes` it sends no SMP.
  RegisterReader(mad::Batch& batch, const Fabric& fabric, PortId end_port, const Discovery* routes);

  // The handler runs only if the register could be read. It may ask for more.
  void read(const mad::RegisterQuery& query, Handler handler);
  // Also finds out the firmware if that takes SMPs of its own.
  void read_firmware(std::function<void(const mad::Firmware&)> handler);
  // Begins. `done` runs at once if the device cannot have registers.
  void start(Task done);

 private:
  struct Read {
    mad::RegisterQuery query;
    Handler handler;
    std::size_t carrier{};  // in carriers_
    unsigned times_busy{};
  };

  void ask_by_smp();
  void ask_firmware_by_smp();
  void read_next();
  void on_reply(const mad::Reply& reply);

  mad::Batch& batch_;
  std::optional<mad::Agent> by_lid_, by_smp_;
  bool knows_m_key_{};
  std::vector<mad::Carrier> carriers_;
  std::map<std::pair<mad::Carrier, std::uint16_t>, unsigned> failures_;  // in a row, by register
  std::deque<Read> reads_;
  std::function<void(const mad::Firmware&)> on_firmware_;
  Task done_;
};

}  // namespace weft::discovery
