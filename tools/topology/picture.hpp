// A fabric laid out for drawing, and the formats that draw it.
//
// Switches are boxes in rows, a row for each tier. Under them, the host ports of each switch hang
// in columns. Hosts that are cabled to each other are boxes too. Distances across are in columns.
#pragma once

#include <string>
#include <vector>

#include "cluster/cluster.hpp"
#include "fabric/hosts.hpp"
#include "ib/problem.hpp"

namespace weft {

enum class Health { fine, warning, error };

struct Picture {
  struct Box {
    std::vector<NodeId> nodes;  // one switch, or those adapters of a host that have no switch
    double x{};                 // of its middle
    double y{};                 // in rows, from the top
    double room = 1;            // the columns that it may spread over
  };
  struct Column {
    NodeId from{};
    double x{};
    std::vector<PortId> ports;
  };

  // With a cluster, the fabric is its cabling.
  Picture(const Fabric& fabric, std::vector<Finding> findings,
          const cluster::Cluster* cluster = nullptr);

  // Whether this end of a cable between two hosts has that cable's master SM.
  [[nodiscard]] bool is_master(PortId port) const;
  // False for a cluster's cable that is lost or unseen.
  [[nodiscard]] bool has_link(PortId port) const;
  [[nodiscard]] std::string summary() const;

  const Fabric& fabric;
  const cluster::Cluster* cluster;
  Hosts hosts;
  std::vector<Finding> findings;  // the doctor's
  std::vector<Health> health;     // by PortId; both ends of a cable have the same
  std::vector<Box> boxes;
  std::vector<Column> columns;
  std::vector<PortId> cables;  // those between two boxes
  double width = 1;
  double lowest_row{};
  std::size_t longest_column{};
};

std::string name_of(const Picture& picture, const Picture::Box& box);

// Slow speeds are dull and fast ones vivid; amber and red are kept for health.
std::string_view colour_of(Speed speed);
std::string_view colour_of(const Picture& picture, PortId port);
// For HTML, SVG and XML.
std::string escape_markup(std::string_view text);

std::string to_svg(const Picture& picture);
std::string to_dot(const Picture& picture);

}  // namespace weft
