// Returns routes to their original paths when cables come back. With repair alone, each fault would
// displace routes for good. So the entries of the last fresh routing, the baseline, are remembered
// as they are displaced, and when all its cables are back, the LFTs are the baseline's again.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "routing/lft_routing.hpp"

namespace weft::routing {

struct Cable {
  PortKey near;
  PortKey far;
  Rate rate{};

  auto operator<=>(const Cable&) const = default;
};

// The cables between switches that routes may take, sorted.
using Wiring = std::vector<Cable>;
Wiring wiring_of(const Fabric& fabric, std::span<const PortId> avoided);

// Cheap to copy: the routes that it remembers are shared.
class BaselineRoutes {
 public:
  using Guids = std::shared_ptr<const std::vector<Guid>>;
  // The switch port that delivers a LID, and which LID of that port it is.
  using Place = std::pair<PortKey, std::uint8_t>;

  struct Column {
    Guids switches;  // sorted
    std::vector<PortNumber> exits;
  };

  using Columns = std::map<Place, std::shared_ptr<const Column>>;

  BaselineRoutes() = default;
  // From its parts, as another SM has shared them.
  BaselineRoutes(Guids switches, UpDownOrder order, std::shared_ptr<const Wiring> wiring,
                 std::size_t end_port_count, Columns displaced)
      : switches_{std::move(switches)},
        order_{std::move(order)},
        wiring_{std::move(wiring)},
        end_port_count_{end_port_count},
        displaced_{std::move(displaced)} {}
  BaselineRoutes(const RoutesView& routes, std::shared_ptr<const Wiring> wiring);

  // Remembers the routes that `now` no longer has, unless earlier ones are remembered.
  void note_moves(const RoutesView& before, const RoutesView& now);

  // For repair(), so that a switch or host that returns gets its old routes. It refers to both
  // this and the fabric.
  [[nodiscard]] SecondChoice as_second_choice(const Fabric& fabric) const;

  // True if the fabric has grown so much that the baseline may no longer suit it.
  [[nodiscard]] bool is_outgrown(const Fabric& fabric, const Wiring& wiring) const;

  // Moves every route that it can back to its baseline path, and gives cables that are new, or run
  // at another rate, their share of the load.
  Routes restore(const RoutesView& now, const std::shared_ptr<const Wiring>& wiring,
                 std::span<const PortId> avoided);
  // Whether the baseline had all of these cables, so that restore() knows the routes on them.
  [[nodiscard]] bool covers(const Wiring& wiring) const;

  [[nodiscard]] const Guids& switches() const { return switches_; }
  [[nodiscard]] const UpDownOrder& order() const { return order_; }
  [[nodiscard]] const std::shared_ptr<const Wiring>& wiring() const { return wiring_; }
  [[nodiscard]] std::size_t end_port_count() const { return end_port_count_; }
  [[nodiscard]] const Columns& displaced() const { return displaced_; }

 private:
  static Place place_of(const Fabric& fabric, const Destination& destination);
  void set_baseline(const Fabric& fabric, const UpDownOrder& order,
                    std::shared_ptr<const Wiring> wiring);

  Guids switches_;
  UpDownOrder order_;  // of switches_
  std::shared_ptr<const Wiring> wiring_;
  std::size_t end_port_count_{};
  Columns displaced_;
};

}  // namespace weft::routing
