#include "tools/daemon/ask.hpp"

#include "tools/daemon/from_fabric.hpp"

namespace weft {
namespace {

control::Reply reply_from_fabric(const control::Request& request, const FabricKeys& given,
                                 Console& console) {
  const config::Keys keys = keys_of_local_config();
  const FabricSource source = source_for_request(request, given.m_key.value_or(keys.m_key));
  control::Reply reply{.version = WEFT_VERSION};
  for (const SeenSubnet& seen : subnets_with(source, request.nodes, console)) {
    answer_from_fabric(seen, request, given.sa_key.value_or(keys.sa_key), reply, console);
  }
  return reply;
}

// A standby under another kind of SM, and a monitor, have no SA of their own to answer from.
void fill_in_from_fabric(control::Reply& reply, control::Request request, const FabricKeys& keys,
                         Console& console) {
  for (control::SubnetReport& report : reply.subnets) {
    if (!report.refusal || report.state == SmState::master || report.health == "waiting") continue;
    request.ca = report.ca;
    request.port = report.port;
    control::Reply own;
    try {
      own = reply_from_fabric(request, keys, console);
    } catch (const Error& error) {
      // The daemon's refusal is of more use to one who may not open the port.
      if (error.problem().code != "no-permission") report.refusal = error.problem();
      continue;
    }
    own.subnets.front().state = report.state;
    own.subnets.front().monitor = report.monitor;
    report = std::move(own.subnets.front());
    reply.notes.insert(reply.notes.end(), own.notes.begin(), own.notes.end());
  }
}

}  // namespace

void FabricKeys::declare(Options& options, bool asks_sa) {
  options.number("--m-key", m_key, "Send this M_Key, if the fabric has to be asked");
  if (asks_sa)
    options.number("--sa-key", sa_key, "Send this SA key, if the SA has to be asked (0: none)");
}

control::Reply ask_weftd_or_fabric(const DaemonTarget& target, const control::Request& request,
                                   const FabricKeys& keys, Console& console) {
  const control::Request narrowed = target.narrowed(request);
  std::optional<Problem> no_daemon;
  control::Reply reply;
  try {
    reply = control::ask(target.socket(), narrowed, request.command == "sms" ? 10s : 60s);
  } catch (const Error& error) {
    if (error.problem().code != "no-daemon" && error.problem().code != "no-permission") throw;
    no_daemon = error.problem();
  }
  if (!no_daemon) {
    fill_in_from_fabric(reply, narrowed, keys, console);
    return reply;
  }
  try {
    return reply_from_fabric(narrowed, keys, console);
  } catch (const Error& error) {
    const Code code = error.problem().code;
    const bool has_no_fabric = code == "no-device" || code == "no-driver";
    if (!has_no_fabric && code != no_daemon->code) throw;
    if (has_no_fabric && no_daemon->code == "no-daemon") {
      no_daemon->fault += ", and this host has no InfiniBand port to ask the fabric through";
      no_daemon->cure = "`weft devices` shows its ports.";
    }
    throw Error{*no_daemon};
  }
}

}  // namespace weft
