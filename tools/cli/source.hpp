// Gets a command its fabric, either from dump files or by discovery from the local ports, and
// finds the nodes that its arguments name.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fabric/fabric.hpp"
#include "ib/name_map.hpp"
#include "mad/local_ports.hpp"
#include "tools/cli/console.hpp"
#include "tools/cli/options.hpp"

namespace weft {

class LiveSubnet;
namespace cluster {
struct Cluster;
}

bool is_in_lab();
// The only adapter that `weft` will use inside `weft lab`. Nothing outside it, and nothing on the
// strict simulator, whose library hides the real ones.
std::optional<std::string> lab_adapter();
inline constexpr std::string_view simulated_adapter = "ibsim0";
// A file that can be opened only through the strict simulator's library.
inline constexpr std::string_view strict_adapter_file = "/sys/class/infiniband/sim0/hca_type";

struct SeenSubnet {
  std::string source;  // a file's name, or "mlx5_0 port 1"
  std::string ca;      // with `port`, the local port that it was seen from; empty for a dump
  PortNumber port{};
  Fabric fabric;
  std::vector<Problem> problems;                    // a truncated dump, a node that does not answer
  std::shared_ptr<LiveSubnet> live;                 // null for a dump
  std::shared_ptr<const cluster::Cluster> cluster;  // with --cluster; `fabric` is its own
};

class FabricSource {
 public:
  // --from, and all that declare_live() does.
  void declare(Options& options);
  // --ca, --port, --m-key and --node-name-map, for a command that cannot work from a dump.
  void declare_live(Options& options);
  // --cluster and --socket. With --cluster, subnets() gives the whole cluster as one.
  void declare_cluster(Options& options);

  [[nodiscard]] bool is_live() const { return files.empty() && !whole_cluster; }
  [[nodiscard]] mad::PortChoice port_choice() const;
  // The names that this host's weftd gives to nodes. None if --node-name-map takes their place.
  [[nodiscard]] NameMap daemons_names() const;

  // One for each file, or for each subnet behind the chosen local ports. Prints nothing but
  // progress: the problems are the caller's to report. Never empty; throws Error instead.
  [[nodiscard]] std::vector<SeenSubnet> subnets(Console& console) const;
  // All of them merged into one Fabric, after warning of their problems.
  [[nodiscard]] Fabric merged(Console& console) const;
  // The one subnet in which all these nodes are, after warning of its problems. Throws Error,
  // with the choices, if there are several; with no nodes, if there is more than one subnet.
  [[nodiscard]] SeenSubnet subnet_with(const std::vector<std::string>& nodes,
                                       Console& console) const;

  std::vector<std::string> files;
  std::string ca;
  std::optional<std::uint8_t> port;
  std::uint64_t m_key{};
  std::string name_map;
  bool whole_cluster{};
  std::string socket;
  bool takes_daemons_names = true;
};

// As FabricSource::merged(), for a caller that needs the subnets too.
Fabric merged_fabric(const std::vector<SeenSubnet>& subnets, Console& console);

// Lets an argument that names a node be an IPoIB address too: the command gets the port's GUID.
Options::Option& or_ipoib_address(Options::Option& option);

// The external ports that the words mean, each once: all of a node's, unless one is named.
std::vector<PortId> ports_named(const Fabric& fabric, const std::vector<std::string>& names);

// The one subnet that has these nodes, as FabricSource::subnet_with(); with no nodes, all subnets.
std::vector<SeenSubnet> subnets_with(const FabricSource& source,
                                     const std::vector<std::string>& nodes, Console& console);

}  // namespace weft
