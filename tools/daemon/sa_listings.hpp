// The multicast groups, partitions and paths of a live subnet, as far as its SA shows them to this
// host.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "control/messages.hpp"
#include "fabric/memberships.hpp"
#include "host/sa_client.hpp"
#include "tools/cli/source.hpp"

namespace weft {

class SaListings {
 public:
  // What the SA or a device keeps back is added to `notes`.
  SaListings(const SeenSubnet& seen, std::uint64_t sa_key, std::vector<Problem>& notes,
             Console& console)
      : seen_{seen}, fabric_{seen.fabric}, sa_key_{sa_key}, notes_{notes}, console_{console} {}

  // These two throw Error if the SA does not answer.
  void add_groups(control::SubnetReport& report);
  void add_path(control::SubnetReport& report, PortId from, PortId to);
  void add_partitions(control::SubnetReport& report);

 private:
  // Opens the client on first use, and finds out whether the SA takes the key.
  SaClient& sa();
  std::vector<PortId> read_pkeys(const std::vector<PortId>& ports);
  std::map<Gid, control::Group> read_groups();
  std::optional<control::PathRecord> ask_path(Lid source, Lid destination, PKey key);
  void add_details(std::map<PKey, control::Partition>& partitions);
  void note(std::string fault, std::string cure);

  const SeenSubnet& seen_;
  const Fabric& fabric_;
  std::uint64_t sa_key_;  // 0 once the SA has refused it
  std::vector<Problem>& notes_;
  Console& console_;
  std::optional<SaClient> sa_;
  Memberships memberships_{fabric_};
};

}  // namespace weft
