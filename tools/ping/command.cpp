// weft ping: times round trips to one port's SMA or ibping server, or runs an ibping server.
#include "tools/cli/command.hpp"

#include <algorithm>
#include <atomic>

#include "base/text.hpp"
#include "fabric/names.hpp"
#include "fabric/resolve.hpp"
#include "mad/attributes.hpp"
#include "tools/cli/live_subnet.hpp"
#include "tools/cli/name_lists.hpp"
#include "tools/cli/signals.hpp"
#include "tools/cli/source.hpp"
#include "tools/probe/ibping.hpp"

namespace weft {
namespace {

struct PingTarget {
  std::shared_ptr<LiveSubnet> live;
  std::string name;
  mad::Agent agent;  // with no LID, it is reached by directed route
  Guid port{};       // if known
};

struct PingTally {
  std::uint64_t sent{}, received{};
  std::map<std::int64_t, std::uint64_t> by_microseconds;  // a flood may go on for days
  std::string host;                                       // as an ibping server calls itself

  [[nodiscard]] double loss_percent() const {
    return 100.0 * static_cast<double>(sent - received) /
           static_cast<double>(std::max<std::uint64_t>(sent, 1));
  }
  [[nodiscard]] std::optional<std::int64_t> percentile(double share) const {
    double below = 0;
    for (const auto& [time, count] : by_microseconds) {
      below += static_cast<double>(count);
      if (below >= share * static_cast<double>(received)) return time;
    }
    return std::nullopt;
  }
};

constexpr std::array<std::pair<std::string_view, double>, 5> ping_percentiles{
    {{"min", 0}, {"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"max", 1}}};

class PingCommand final : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {.name = "ping",
            .summary = "Time round trips to a node, which needs no server",
            .details =
                "It sends LID-routed SMPs to the node's SMA, so it tests the switches' LFTs.\n"
                "With --ibping it pings `ibping -S` or `weft ping --server` instead, on the\n"
                "default partition. It exits 1 if any packet is lost.",
            .examples =
                "weft ping node02\nweft ping -f -c 10000 -L 12\nweft ping --server\n"
                "weft ping --ibping node02"};
  }

  void declare(Options& options) override {
    or_ipoib_address(options.text("TARGET", "", words_, "A name, LID, GUID or IPoIB address"));
    options.number("-c,--count", count_,
                   "Send this many pings (0, the default on a terminal, is no limit)");
    options.duration("-i,--interval", interval_, "Wait this long between pings (default: 1s)");
    options.duration("-t,--timeout", timeout_, "Wait this long for each answer (default: 1s)");
    options.flag("-f,--flood", flood_, "Ping without a pause, and print only the summary");
    options.flag("-L,--Lid", by_lid_, "The target is a LID");
    options.flag("-G,--Guid", by_guid_, "The target is a GUID");
    options.flag("--ibping", ibping_, "Ping an ibping server instead of the SMA");
    options.flag("-S,--server,--Server", server_,
                 "Answer ibping on each local port, until stopped");
    source_.declare_live(options);
  }

  Exit run(Console& console) override {
    if (listed_nodes(words_).size() > 1 && count_.value_or(0) == 0) count_ = flood_ ? 1000 : 4;
    return for_each_node(words_, console, [&](const std::string& name) {
      words_ = name;
      return run_once(console);
    });
  }

 private:
  Exit run_once(Console& console) {
    check_usage();
    if (server_) return serve(console);
    const PingTarget target = find_target(console);
    const PingTally tally = ping(target, console);
    report(target, tally, console);
    return tally.received == tally.sent && tally.sent > 0 ? Exit::fine : Exit::problems_found;
  }

  void check_usage() const {
    if (server_ != words_.empty()) {
      refuse_usage("ping", "takes either a target or --server",
                   "For example, run `weft ping node02`.");
    }
    if (timeout_ < 1ms || timeout_ > 60s) refuse_usage("--timeout", "is from 1ms to 60s", "");
    if (server_) return;
    if (by_lid_ && !typed_lid()) {
      refuse_usage("-L", fmt::format("\"{}\" is not a LID", words_), "Give one from 1 to 49151.");
    }
    if (by_guid_ && !parse_guid(words_)) {
      refuse_usage("-G", fmt::format("\"{}\" is not a GUID", words_), "`weft hosts` lists them.");
    }
  }

  [[nodiscard]] std::optional<Lid> typed_lid() const {
    const auto number = parse_number(words_);
    if (by_guid_ || !number || *number == 0 || *number > raw(last_unicast_lid)) return std::nullopt;
    return static_cast<Lid>(*number);
  }

  Exit serve(Console& console) const {
    const Descriptor stop = stop_signals();
    const mad::LocalHost host = mad::list_local_ports();
    const std::vector<mad::LocalPort> ports = mad::fit_ports(host, source_.port_choice());
    if (ports.empty()) throw Error{mad::why_none_fit(host, source_.port_choice())};
    std::atomic<bool> port_gone = false;
    std::vector<PingServer> servers;
    for (const mad::LocalPort& port : ports) {
      servers.emplace_back(port, [&] { port_gone = true; });
      console.note(fmt::format("answering ibping on {} ({})", name_of(port), port.guid));
    }
    while (!is_signalled(stop) && !port_gone) std::this_thread::sleep_for(50ms);
    if (!port_gone) return Exit::fine;
    throw Error{{"port-gone", "a local port",
                 "has disappeared, perhaps because its driver was unloaded",
                 "Start the server again once `weft devices` lists it."}};
  }

  PingTarget find_target(Console& console) const {
    // A LID behind the only Active port needs no discovery.
    std::vector<mad::LocalPort> ports =
        mad::fit_ports(mad::list_local_ports(), source_.port_choice());
    std::erase_if(ports, [](const auto& port) { return port.state != PortState::active; });
    if (const auto lid = typed_lid(); lid && ports.size() == 1) {
      return {.live = std::make_shared<LiveSubnet>(ports.front(), source_.m_key),
              .name = fmt::format("LID {}", *lid),
              .agent = {.lid = *lid, .m_key = source_.m_key}};
    }
    const std::string words = by_guid_ ? to_string(*parse_guid(words_)) : words_;
    const SeenSubnet seen = source_.subnet_with({words}, console);
    const Fabric& fabric = seen.fabric;
    const PortId port = resolve_end_port(fabric, words);
    PingTarget target{seen.live, name_of(fabric, port),
                      seen.live->agent(fabric.key(port)).value_or(mad::Agent{}), fabric[port].guid};
    const Lid lid = fabric[port].info.settings.lids.base;
    if (is_addressable(fabric, port) && is_addressable(fabric, fabric.origin())) {
      target.agent.lid = lid;
      target.name += fmt::format(" (LID {})", lid);
      return target;
    }
    Problem inactive{"port-not-active", target.name,
                     "has no Active path to it, so no data can flow",
                     "Run `weft doctor` to find the cause.", fabric.keys({port})};
    if (ibping_ || !seen.live->agent(fabric.key(port))) throw Error{inactive};
    inactive.fault += "; it is pinged by directed route, which shows only that the cables work";
    console.warn(inactive);
    return target;
  }

  // Why the reply does not count as a pong; empty if it does.
  std::string fault_of(const PingTarget& target, const mad::Reply& reply) const {
    if (!reply.answered) return "no answer";
    if (ibping_ && !reply.ok()) return "the port is reached, but no ibping server runs there";
    if (ibping_) return {};
    const std::optional<Guid> guid = answering_port(reply);
    if (!guid) return "an invalid answer";
    if (target.port == Guid{} || guid == target.port) return {};
    return fmt::format("another port, {}, answered", *guid);
  }

  void ping_once(const PingTarget& target, PingTally& tally, Console& console) const {
    mad::Session& session = target.live->session();
    const mad::Request request = ibping_ ? ibping_request(target.agent.lid)
                                         : mad::smp_get(target.agent, mad::Attribute::node_info);
    mad::Batch batch{session.window()};
    const Time start = session.now();
    ++tally.sent;
    batch.ask(request, [&](const mad::Reply& reply) {
      const auto time = std::chrono::ceil<std::chrono::microseconds>(session.now() - start).count();
      const std::string fault = fault_of(target, reply);
      if (fault.empty()) {
        ++tally.received;
        ++tally.by_microseconds[time];
        if (ibping_) tally.host = host_in_pong(reply.bytes);
      }
      if (flood_ || console.wants_json()) return;
      const std::string from = tally.host.empty() ? "" : " from " + tally.host;
      console.line(fault.empty()
                       ? Styled{fmt::format("{}: pong{} in {} us", tally.sent, from, time)}
                       : Styled{fmt::format("{}: {}", tally.sent, fault), Style::bad});
      console.flush();
    });
    session.run(batch);
  }

  PingTally ping(const PingTarget& target, Console& console) const {
    mad::Session& session = target.live->session();
    session.window().set_limits({.timeout = timeout_, .retries = 0});
    const bool is_watched = console.is_terminal() && !console.wants_json();
    const std::uint64_t count = count_.value_or(is_watched ? 0 : flood_ ? 1000 : 4);
    const Descriptor stop = stop_signals();
    if (!console.wants_json()) {
      console.line(fmt::format("Pinging {} from {}", target.name, name_of(session.port())));
    }
    PingTally tally;
    while (!is_signalled(stop)) {
      const Time next = session.now() + (flood_ ? 0ms : interval_);
      ping_once(target, tally, console);
      if (tally.sent == count) break;
      session.at(next, [] {});
      session.run_until([&] { return session.now() >= next || is_signalled(stop); });
    }
    return tally;
  }

  void report(const PingTarget& target, const PingTally& tally, Console& console) const {
    Json times = Json::object();
    std::string line;
    for (const auto& [name, share] : ping_percentiles) {
      const auto time = tally.percentile(share);
      times.set(name, time);
      if (time)
        line += fmt::format("{}{} {}", line.empty() ? "Round trip, us: " : ", ", name, *time);
    }
    if (console.wants_json()) {
      return console.print(Json{{"target", target.name},
                                {"lid", target.agent.lid},
                                {"protocol", ibping_ ? "ibping" : "agent"},
                                {"host", tally.host.empty() ? Json{} : Json(tally.host)},
                                {"packet_bytes", mad::mad_size},
                                {"sent", tally.sent},
                                {"received", tally.received},
                                {"loss_percent", tally.loss_percent()},
                                {"microseconds", times}});
    }
    console.line({fmt::format("{} sent, {} received, {:.3g}% lost", tally.sent, tally.received,
                              tally.loss_percent()),
                  tally.received == tally.sent ? Style::good : Style::bad});
    if (!line.empty()) console.line(line);
    console.line({std::string{small_packets_remark}, Style::faint});
  }

  FabricSource source_;
  std::string words_;
  std::optional<std::uint64_t> count_;
  std::chrono::milliseconds interval_ = 1s;
  std::chrono::milliseconds timeout_ = 1s;
  bool flood_{}, by_lid_{}, by_guid_{}, ibping_{}, server_{};
};

}  // namespace

std::unique_ptr<Command> ping_command() { return std::make_unique<PingCommand>(); }

}  // namespace weft
