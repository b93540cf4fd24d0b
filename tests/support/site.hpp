// A fabric that a test can damage and mend, and whose ports keep their LIDs throughout.
#pragma once

#include <memory>
#include <random>
#include <set>
#include <string_view>
#include <vector>

#include "fabric/addresses.hpp"
#include "fabric/draft.hpp"
#include "fabric/shapes.hpp"

namespace weft::test {

class Site {
 public:
  // `lmc` is for hosts.
  explicit Site(std::string_view shape, ShapeOptions options = {}, std::uint8_t lmc = 0);
  // A small tree, torus, dragonfly or random graph, often with cables missing or slow.
  static Site at_random(std::mt19937& random);

  [[nodiscard]] const std::shared_ptr<const Fabric>& fabric() const { return fabric_; }
  [[nodiscard]] const std::shared_ptr<const Addresses>& addresses() const { return addresses_; }

  // By description. These also find what is unplugged or switched off.
  [[nodiscard]] Guid node(std::string_view name) const;
  [[nodiscard]] PortKey port_toward(std::string_view name, std::string_view peer) const;
  [[nodiscard]] std::vector<PortKey> switch_cables() const;
  [[nodiscard]] std::vector<Guid> nodes() const;

  // Of a port that is there now.
  [[nodiscard]] PortId id(PortKey port) const { return fabric_->find_port(port).value(); }

  // A cable is plugged in by the end by which it was unplugged.
  void unplug(PortKey end);
  void plug(PortKey end);
  void switch_off(Guid node);
  void switch_on(Guid node);
  void restore_all();

  void set_mode(PortKey end, LinkMode mode);
  void set_table_size(Guid node, std::uint16_t lids);
  // On a new port of the switch.
  void add_host(Guid on, const std::string& description);

  // As the SM does when the tables are written.
  void set_table_tops(Lid top);

 private:
  void rebuild();

  Draft whole_;
  std::set<PortKey> unplugged_;
  std::set<Guid> off_;
  unsigned next_lid_ = 1;
  std::shared_ptr<const Fabric> fabric_;
  std::shared_ptr<const Addresses> addresses_;
};

// A tenth in the unoptimised builds of the sanitizers, where a round takes much longer.
unsigned affordable(unsigned rounds);

// The same on every standard library, unlike the distributions.
inline unsigned below(std::size_t limit, std::mt19937& random) { return random() % limit; }

}  // namespace weft::test
