#include "tools/cli/ask_weftd.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "config/load.hpp"
#include "fabric/hosts.hpp"
#include "fabric/names.hpp"
#include "mad/attributes.hpp"
#include "tools/cli/live_subnet.hpp"

namespace weft {
namespace {

// Empty if the fabric does not tell.
std::string where_to_run(const control::Request& request, Console& console) {
  std::vector<std::string> hosts;
  bool may_have_sm = false;
  try {
    const FabricSource source = source_for_request(request, keys_of_local_config().m_key);
    for (const SeenSubnet& seen : source.subnets(console)) {
      may_have_sm = may_have_sm || !seen.problems.empty();
      for (const KnownSm& known : read_sms(seen, console)) {
        may_have_sm = true;
        std::string host =
            usable_host_name(seen.fabric.node_of(*seen.fabric.find_port(known.guid)));
        if (host.empty()) host = known.name;
        if (known.state == SmState::master && std::ranges::count(hosts, host) == 0)
          hosts.push_back(host);
      }
    }
  } catch (const Error&) {
    return {};
  }
  if (!may_have_sm)
    return "The subnet has no subnet manager. Run `systemctl start weftd` on one host.";
  if (hosts.empty()) return {};
  return fmt::format("Run the command on {}, {}. If the SM there is not weftd, use its own tools.",
                     some_of(hosts),
                     hosts.size() == 1 ? "the master's host" : "the masters' hosts");
}

}  // namespace

config::Keys keys_of_local_config() {
  try {
    return config::load({}).config.keys;
  } catch (const Error&) {
    return {};  // only root may read the file, or it is being edited
  }
}

FabricSource source_for_request(const control::Request& request, std::uint64_t m_key) {
  FabricSource source;
  source.ca = request.ca.value_or("");
  if (request.port) source.port = raw(*request.port);
  source.m_key = m_key;
  return source;
}

std::vector<KnownSm> read_sms(const SeenSubnet& seen, Console& console) {
  const Fabric& fabric = seen.fabric;
  std::vector<KnownSm> managers;
  for (const PortId id : fabric.end_ports()) {
    const Port& port = fabric[id];
    if (!port.info.capabilities.has(Capability::is_sm)) continue;
    managers.push_back({.guid = port.guid,
                        .lid = port.info.settings.lids.base,
                        .name = name_of(fabric, id),
                        .local = id == fabric.origin()});
  }
  std::ranges::sort(managers, {}, &KnownSm::guid);
  mad::Batch batch{seen.live->session().window()};
  for (KnownSm& known : managers) {
    const auto agent = seen.live->agent(fabric.key(*fabric.find_port(known.guid)));
    if (!agent) continue;
    batch.ask(mad::smp_get(*agent, mad::Attribute::sm_info), [&known](const mad::Reply& reply) {
      if (!reply.ok()) return;
      const SmInfo info = mad::decode_sm_info(mad::smp_data(reply.bytes));
      known.priority = info.priority;
      known.state = info.state;
      known.answers = true;
    });
  }
  seen.live->run(batch, "Asking the subnet managers", console);
  return managers;
}

control::Reply ask_weftd(const DaemonTarget& target, const control::Request& request,
                         Duration timeout, Console& console) {
  try {
    return control::ask(target.socket(), target.narrowed(request), timeout);
  } catch (const Error& error) {
    Problem problem = error.problem();
    if (problem.code != "no-daemon") throw;
    const std::string cure = where_to_run(target.narrowed(request), console);
    if (!cure.empty()) problem.cure = cure;
    throw Error{problem};
  }
}

}  // namespace weft
