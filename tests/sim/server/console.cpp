#include "tests/sim/server/console.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "ib/problem.hpp"
#include "tests/sim/cables.hpp"
#include "tests/sim/checks.hpp"
#include "tests/sim/forwarding.hpp"
#include "tests/sim/services.hpp"

namespace weft::sim {
namespace {

// One command as it runs. Its arguments are taken in order.
struct Call {
  Network& network;
  std::optional<Load>& load;
  std::map<const Port*, ForeignSm>& foreign_sms;
  std::vector<std::string_view> words;
  std::size_t taken = 1;
  std::string output;

  [[noreturn]] void reject(std::string fault) const {
    throw Error{{Code::received("sim-command"), std::string{words.front()}, std::move(fault),
                 "Try \"help\"."}};
  }
  void say(const std::string& line) { output += line.empty() ? line : line + '\n'; }

  [[nodiscard]] bool has_more() const { return taken < words.size(); }
  std::string_view word() {
    if (!has_more()) reject("needs more arguments");
    return words[taken++];
  }
  template <typename T = std::uint64_t>
  T number() {
    const std::string_view text = word();
    const auto value = parse_number(text);
    if (!value) reject(fmt::format("\"{}\" is not a number", text));
    return static_cast<T>(*value);
  }
  Device& device() { return network.device(word()); }
  // NODE or NODE:PORT
  Port& port() {
    const std::string_view text = word();
    const std::size_t colon = text.rfind(':');
    const auto index = parse_number(text.substr(colon + 1));
    if (colon == std::string_view::npos || !index) return network.port(text);
    return network.port(text.substr(0, colon), static_cast<unsigned>(std::min(*index, 255UL)));
  }
  Load& hosts() {
    if (!load) reject("needs \"hosts\" first");
    return *load;
  }
  template <typename T>
  T choice(std::initializer_list<std::pair<std::string_view, T>> choices) {
    const std::string_view text = word();
    for (const auto& [name, value] : choices) {
      if (name == text) return value;
    }
    reject(fmt::format("does not know \"{}\"", text));
  }
};

void connect_ports(Call& call) {
  Port& first = call.port();
  call.network.connect(first, call.port());
}

void add_host(Call& call) {
  const std::string name{call.word()};
  Port& socket = call.network.free_port(call.device());
  call.network.connect(call.network.add(NodeKind::host, name + " mlx5_0").ports[1], socket);
}

void set_manner(Call& call) {
  Device& device = call.device();
  device.manner = call.choice<Manner>({{"sound", Manner::sound},
                                       {"mute", Manner::mute},
                                       {"silent", Manner::silent},
                                       {"garbage", Manner::garbage}});
}

void set_fault(Call& call) {
  const auto fault = call.choice<double Faults::*>({{"loss", &Faults::loss},
                                                    {"duplication", &Faults::duplication},
                                                    {"delay", &Faults::delay},
                                                    {"busy", &Faults::busy}});
  call.network.faults.*fault = call.number<double>() / 100;
}

void reboot_device(Call& call) {
  Device& device = call.device();
  call.network.reboot(device, 100ms, call.has_more() ? call.number<unsigned>() * 1ms : 0ms);
}

void add_quirk(Call& call) {
  const bool names_a_port =
      call.has_more() && call.words[call.taken].find(':') != std::string::npos;
  const Port& port = call.port();
  std::string words;
  while (call.has_more()) words.append(call.word()).append(" ");
  auto quirk = parse_quirk(words);
  if (!quirk) call.reject("needs a kind, an attribute, and for \"slow\" a time");
  if (names_a_port) quirk->port = port.number;
  port.device->quirks.push_back(*quirk);
}

void set_agent(Call& call) {
  Traits& traits = call.device().traits;
  traits.service_time = call.number<unsigned>() * 1us;
  if (call.has_more()) traits.queue_depth = call.number<unsigned>();
  if (call.has_more()) traits.response_time = call.number<std::uint8_t>() & 31;
}

void set_all_agents(Call& call) {
  const Duration service_time = call.number<unsigned>() * 1us;
  const auto queue_depth = call.number<unsigned>();
  for (Device& device : call.network.devices()) {
    device.traits.service_time = service_time;
    device.traits.queue_depth = queue_depth;
  }
}

void show_work(Call& call) {
  Duration all{};
  Duration busiest{};
  for (const Device& device : call.network.devices()) {
    all += device.worked;
    busiest = std::max(busiest, device.worked);
  }
  call.say(fmt::format("all_us={} busiest_us={}", all / 1us, busiest / 1us));
}

void set_transit(Call& call) {
  Device& device = call.device();
  device.transit_time = call.number<unsigned>() * 1us;
  device.transit_queue = call.has_more() ? call.number<unsigned>() : 0;
}

void set_kernel_cap(Call& call) {
  call.network.kernel_cap = call.choice<bool>({{"on", true}, {"off", false}});
}

void set_counter(Call& call) {
  Port& port = call.port();
  const std::string name{call.word()};
  if (!is_counter(name)) call.reject(fmt::format("does not know the counter \"{}\"", name));
  accrue_counters(call.network, port);
  port.counters[name] = call.number();
  if (call.has_more()) set_next_count(port, name, call.number());
}

void set_counter_rate(Call& call) {
  Port& port = call.port();
  const std::string_view name = call.word();
  if (!is_counter(name)) call.reject(fmt::format("does not know the counter \"{}\"", name));
  raise_counter(call.network, port, name, call.number<double>());
}

void set_cable(Call& call) {
  Port& port = call.port();
  if (!holds_cable(port)) call.reject("needs a port with a cable");
  while (call.has_more()) {
    const std::string_view setting = call.word();
    if (set_cable_value(call.network, port, setting)) continue;
    call.reject(fmt::format("does not understand \"{}\"", setting));
  }
  const Cable& cable = cable_at(port);
  call.say(fmt::format("part={} serial={}", printable(cable.part), printable(cable.serial)));
}

void set_box(Call& call) {
  Device& device = call.device();
  while (call.has_more()) {
    const std::string_view setting = call.word();
    if (set_box_value(call.network, device, setting)) continue;
    call.reject(fmt::format("does not understand \"{}\"", setting));
  }
}

void move_cable(Call& call) {
  Port& end = call.port();
  call.network.move_cable(end, call.port());
}

void set_model(Call& call) {
  Device& device = call.device();
  device.info.device_id = call.number<std::uint16_t>();
}

void set_registers(Call& call) {
  using enum RegisterAccess;
  Traits& traits = call.device().traits;
  traits.registers = call.choice<RegisterAccess>(
      {{"none", none}, {"smp", smp}, {"tlv", vendor_tlv}, {"get", vendor_get}});
  traits.gives_microwatts = !call.has_more() || call.choice<bool>({{"dbm", false}});
}

void set_register_fault(Call& call) {
  using enum RegisterFault;
  Device& device = call.device();
  const auto fault = call.choice<std::optional<RegisterFault>>(
      {{"lacks", lacks}, {"refuses", refuses}, {"ignores", ignores}, {"busy", busy}, {"off", {}}});
  const unsigned id = call.has_more() ? call.number<unsigned>() : 0;
  device.register_faults.erase(id);
  if (fault) device.register_faults[id] = *fault;
}

void set_redirect(Call& call) {
  Port& agent = call.device().first_end_port();
  Redirect redirect{.to = &call.device().first_end_port(),
                    .queue_pair = call.number<std::uint32_t>()};
  if (call.has_more()) redirect.qkey = call.number<std::uint32_t>();
  if (call.has_more()) redirect.pkey = call.number<PKey>();
  if (call.has_more()) redirect.sl = call.number<std::uint8_t>();
  if (call.has_more()) redirect.without_status = call.choice<bool>({{"no-status", true}});
  redirect_counters(agent, redirect);
}

void set_route(Call& call) {
  Device& device = call.device();
  const Lid lid = call.port().lid();
  device.set_linear_entry(lid, call.number<std::uint8_t>());
}

void set_lid(Call& call) {
  Port& port = call.port();
  port.settings.lids.base = call.number<Lid>();
}

void set_firmware(Call& call) {
  Device& device = call.device();
  device.info.revision = call.number<std::uint32_t>();
}

void set_adaptive_routing(Call& call) {
  Device& device = call.device();
  device.traits.adaptive_routing = true;
  device.routes_adaptively = call.word() == "on";
}

void copy_guids(Call& call) {
  const Device& original = call.device();
  Network::duplicate_guids(original, call.device());
}

void set_description(Call& call) {
  Device& device = call.device();
  const std::string_view hex = call.word();
  std::string bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2) {
    bytes += static_cast<char>(parse_hex(hex.substr(at, 2)).value_or('?'));
  }
  call.network.rename(device, bytes);
}

void set_counter_width(Call& call) {
  Traits& traits = call.device().traits;
  traits.wide_counters = call.choice<bool>({{"32", false}, {"64", true}});
}

void set_link_mode(Call& call) {
  Port& port = call.port();
  const auto mode = parse_link_mode(call.word());
  if (!mode || port.peer == nullptr) call.reject("needs a cabled port and a mode such as 4xEDR");
  for (Port* end : {&port, port.peer}) {
    end->mode = *mode;
    end->cable_mode.reset();
    end->best_mode = {std::max(end->best_mode.lanes, mode->lanes),
                      std::max(end->best_mode.speed, mode->speed)};
  }
}

void add_srp_target(Call& call) {
  Device& device = call.device();
  const Guid controller{raw(device.info.node_guid) + device.srp_targets.size()};
  SrpTarget target{controller, "Simulated SRP target", {call.number()}};
  while (call.has_more()) target.extensions.push_back(call.number());
  device.srp_targets.push_back(std::move(target));
}

void start_foreign_sm(Call& call) {
  Port& port = call.port();
  const auto priority = static_cast<std::uint8_t>(call.number() & 15);
  const auto state =
      call.choice<SmState>({{"master", SmState::master}, {"standby", SmState::standby}});
  enum class Habit { old, idle, silent_sa, hardened_sa };
  std::set<Habit> habits;
  while (call.has_more()) {
    habits.insert(call.choice<Habit>({{"old", Habit::old},
                                      {"idle", Habit::idle},
                                      {"silent-sa", Habit::silent_sa},
                                      {"hardened-sa", Habit::hardened_sa}}));
  }
  call.foreign_sms.erase(&port);
  if (port.is_sm) call.reject("needs a port on which no SM runs");
  ForeignSm& sm =
      call.foreign_sms.try_emplace(&port, call.network, port, priority, state).first->second;
  sm.is_old = habits.contains(Habit::old);
  if (habits.contains(Habit::silent_sa)) sm.sa = ForeignSm::Sa::silent;
  if (habits.contains(Habit::hardened_sa)) sm.sa = ForeignSm::Sa::hardened;
  if (state == SmState::master && !habits.contains(Habit::idle)) sm.claim_ports();
}

void start_load(Call& call) {
  if (call.load) call.reject("has been given before");
  call.load.emplace(
      call.network,
      HostOptions{.ip_groups = call.choice<bool>({{"broadcast", false}, {"ip", true}})});
}

void ask_paths(Call& call) {
  const std::uint64_t count = call.number();
  call.hosts().ask_paths(count, call.number<unsigned>());
}

std::string console_name(const Port& port) {
  const std::string description = printable(port.device->description);
  return fmt::format("{}:{}", description.substr(0, description.find(' ')), port.number);
}

void show_port(Call& call) {
  const Port& port = call.port();
  call.say(fmt::format("guid={} lid={} sm_lid={} state={} is_sm={:d} peer={}", port.guid,
                       port.lid(), port.settings.sm_lid, port.state, port.is_sm,
                       port.peer != nullptr ? console_name(*port.peer) : "none"));
}

void show_reach(Call& call) {
  Port& from = call.port();
  const Port& to = call.port();
  call.say(reach(from, to, call.has_more() ? call.number<PKey>() : default_partition).explain());
}

void show_pairs(Call& call) {
  const std::vector<Pair> pairs = talking_pairs(call.network);
  if (!call.has_more() || !call.choice<bool>({{"count", false}, {"list", true}})) {
    call.say(std::to_string(pairs.size()));
    return;
  }
  for (const Pair& pair : pairs) {
    for (const PKey partition : pair.partitions) {
      call.say(fmt::format("{} {} {:#06x}", console_name(*pair.from), console_name(*pair.to),
                           raw(partition)));
    }
  }
}

void show_flood(Call& call) {
  Port& from = call.port();
  for (const auto& [port, copies] : flood(from, call.number<Lid>())) {
    call.say(fmt::format("{}: {}", port->name(), copies));
  }
}

void show_counts(Call& call) {
  const Journal& journal = call.network.journal;
  const Counts& counts = journal.counts;
  const Time last_write = journal.writes.empty() ? Time{} : journal.writes.back().when;
  call.say(fmt::format(
      "packets={} gets={} sets={} changes={} reregisters={} table_writes={} refusals={} "
      "violations={} sa_requests={} traps={} represses={} lost={} unroutable={} overflows={} "
      "quirks_met={} transit_losses={} backlogged={} last_write_us={}",
      counts.packets, counts.smp_gets, counts.smp_sets,
      std::ranges::count(journal.writes, true, &Write::changed),
      std::ranges::count(journal.writes, true, &Write::reregistered),
      journal.writes_of(attributes::linear), journal.refusals.size(), journal.violations.size(),
      counts.sa_requests, counts.traps, counts.represses, counts.lost, counts.unroutable,
      counts.overflows, counts.quirks_met, counts.transit_losses, counts.backlogged,
      last_write.time_since_epoch() / 1us));
}

void show_writes(Call& call) {
  for (const Write& write : call.network.journal.writes) call.say(describe(write));
}

void show_help(Call& call);

struct Command {
  std::string_view name, arguments;
  void (*run)(Call&);
};

constexpr Command commands[]{
    {"pull", "PORT", [](Call& call) { call.network.pull(call.port()); }},
    {"plug", "PORT", [](Call& call) { call.network.plug(call.port()); }},
    {"connect", "PORT PORT", connect_ports},
    {"add-host", "NAME SWITCH", add_host},
    {"reboot", "NODE [SILENT_MILLISECONDS]", reboot_device},
    {"manner", "NODE sound|mute|silent|garbage", set_manner},
    {"fault", "loss|duplication|delay|busy PERCENT", set_fault},
    {"quirk", "NODE|PORT refuses|ignores|drops|slow ATTRIBUTE [MILLISECONDS] [ONLY] [gets]",
     add_quirk},
    {"quirks-off", "NODE", [](Call& call) { call.device().quirks.clear(); }},
    {"agent", "NODE MICROSECONDS [QUEUE_DEPTH [RESP_TIME_VALUE]]", set_agent},
    {"agents", "MICROSECONDS QUEUE_DEPTH", set_all_agents},
    {"work", "", show_work},
    {"transit", "SWITCH MICROSECONDS [QUEUE_DEPTH]", set_transit},
    {"kernel-cap", "on|off", set_kernel_cap},
    {"mode", "PORT MODE", set_link_mode},
    {"adaptive", "SWITCH on|off", set_adaptive_routing},
    {"route", "SWITCH TO_PORT EXIT", set_route},
    {"lid", "PORT LID", set_lid},
    {"firmware", "NODE MINOR_VERSION", set_firmware},
    {"copy-guids", "FROM_NODE TO_NODE", copy_guids},
    {"describe", "NODE BYTES_IN_HEX", set_description},
    {"counter", "PORT NAME VALUE [VALUE_ONCE_READ]", set_counter},
    {"counter-rate", "PORT NAME PER_SECOND", set_counter_rate},
    {"redirect", "NODE TO_NODE QP [Q_KEY [P_KEY [SL [no-status]]]]", set_redirect},
    {"cable",
     "PORT [vendor|part|serial|length|type|connector|celsius|rx|tx|raw-ber|effective-ber|errors|"
     "down-code|down-reason=VALUE]...",
     set_cable},
    {"move-cable", "PORT TO_PORT", move_cable},
    {"box", "NODE [serial|part|product|celsius|fans|uptime=VALUE]...", set_box},
    {"model", "NODE DEVICE_ID", set_model},
    {"registers", "NODE none|smp|tlv|get [dbm]", set_registers},
    {"register-fault", "NODE lacks|refuses|ignores|busy|off [REGISTER_ID]", set_register_fault},
    {"counter-width", "NODE 32|64", set_counter_width},
    {"srp", "NODE ID_EXT...", add_srp_target},
    {"foreign-sm", "PORT PRIORITY master|standby [old] [idle] [silent-sa|hardened-sa]",
     start_foreign_sm},
    {"foreign-sm-off", "PORT", [](Call& call) { call.foreign_sms.erase(&call.port()); }},
    {"hosts", "broadcast|ip", start_load},
    {"join", "IPV4_GROUP_AS_NUMBER",
     [](Call& call) { call.hosts().join_all(ipv4_group(call.number<std::uint32_t>())); }},
    {"paths", "COUNT AT_ONCE", ask_paths},
    {"load", "", [](Call& call) { call.say(call.hosts().report()); }},
    {"port", "PORT", show_port},
    {"reach", "PORT PORT [P_KEY]", show_reach},
    {"pairs", "[count|list]", show_pairs},
    {"flood", "PORT MLID", show_flood},
    {"why-not-up", "SM_PORT", [](Call& call) { call.say(why_not_up(call.network, call.port())); }},
    {"loops", "", [](Call& call) { call.say(find_credit_loop(call.network)); }},
    {"counts", "", show_counts},
    {"writes", "", show_writes},
    {"complaints", "", [](Call& call) { call.output = call.network.journal.complaints(); }},
    {"clear", "", [](Call& call) { call.network.journal.clear(); }},
    {"help", "", show_help},
};

void show_help(Call& call) {
  for (const Command& command : commands) {
    call.say(fmt::format("{} {}", command.name, command.arguments));
  }
  call.say("A PORT is NODE or NODE:NUMBER.");
  call.say(quirk_vocabulary());
}

}  // namespace

std::string Console::run(std::string_view line) try {
  Call call{network_, load_, foreign_sms_, split(line, " \t")};
  if (call.words.empty()) return "ok\n";
  const Command* command = std::ranges::find(commands, call.words.front(), &Command::name);
  if (command == std::end(commands)) call.reject("is no command");
  command->run(call);
  return call.output + "ok\n";
} catch (const Error& error) {
  return fmt::format("error: {}\n", error.what());
}

}  // namespace weft::sim
