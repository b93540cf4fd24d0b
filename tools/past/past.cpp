#include "tools/past/past.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include <fmt/format.h>

#include "base/text.hpp"
#include "config/load.hpp"
#include "fabric/names.hpp"
#include "tools/cli/daemon_target.hpp"

namespace weft {
namespace {

// Adds the file that the path leads to, if there is one.
void add_history_file(const std::string& path, std::set<std::string>& files) {
  std::error_code error;
  const std::filesystem::path file = std::filesystem::canonical(path, error);
  if (error == std::errc::permission_denied) {
    throw Error{{"no-permission", path, "this user may not read the history",
                 "Run as root, or join the group that daemon.socket_group or "
                 "daemon.socket_read_group names."}};
  }
  if (!error && std::filesystem::is_regular_file(file, error)) files.insert(file.string());
}

std::set<std::string> history_files_named(const std::string& path) {
  std::set<std::string> files;
  for (const std::string& choice : {path, history::file_in(path), path + "/history.db"}) {
    if (files.empty()) add_history_file(choice, files);
  }
  if (files.empty()) {
    throw Error{{"no-history", path, "is neither a history nor a directory that has one",
                 "Name weftd's state directory, or a copy of its history/history.db."}};
  }
  return files;
}

std::set<std::string> history_files_at(const std::string& socket) {
  std::set<std::string> files;
  for (const std::string& path : control::socket_paths(socket)) {
    add_history_file(history::link_beside(path), files);
  }
  if (!files.empty() || is_in_lab()) return files;
  // systemd removes the socket's directory when weftd stops.
  config::Daemon settings;
  try {
    settings = config::load({}).config.daemon;
  } catch (const Error&) {
    settings = {};  // only root may read the file, or it is being edited
  }
  if (socket == settings.socket)
    add_history_file(history::file_in(settings.state_directory), files);
  return files;
}

constexpr std::string_view how_to_watch =
    "Only a weftd that is the master, or that runs with --monitor, samples the counters.";

std::string look_on_master(std::string_view name) {
  return fmt::format("The master SM is on {}: if that is a weftd, run this command on its host.",
                     name);
}

std::string look_on_former_masters(const Unwatched& gap) {
  return fmt::format(
      "The master SM was on {}. For the counters of that time, run this command there, or give "
      "--history a copy of its history directory.",
      printable(some_of(gap.masters)));
}

// Nothing if no daemon answers, or if it knows no master.
std::optional<std::string> advice_from_daemon(const std::string& socket, bool has_samples) {
  try {
    for (const control::SubnetReport& subnet : control::ask(socket, {.command = "sms"}).subnets) {
      if (subnet.state == SmState::master || subnet.monitor) {
        if (has_samples) return "";
        return "The weftd on this host writes it from its second sample on, unless history.days or "
               "monitoring.interval is 0.";
      }
      for (const KnownSm& sm : subnet.election.value_or(control::Election{}).managers) {
        if (sm.state == SmState::master) return look_on_master(printable(sm.name));
      }
    }
  } catch (const Error&) {
    return {};
  }
  return {};
}

std::string advice_from_fabric(const FabricSource& source, Console& console) {
  try {
    for (const SeenSubnet& seen : source.subnets(console)) {
      const Fabric& fabric = seen.fabric;
      if (fabric.origin() == no_port) continue;
      const Lid master = fabric[fabric.origin()].info.settings.sm_lid;
      for (const PortId port : fabric.end_ports()) {
        const PortInfo& info = fabric[port].info;
        if (info.settings.lids.contains(master) && info.capabilities.has(Capability::is_sm)) {
          return look_on_master(name_of(fabric, port));
        }
      }
    }
  } catch (const Error&) {
    return {};  // this host cannot see the fabric either
  }
  return {};
}

}  // namespace

WallTime wall_now() {
  return std::chrono::floor<WallTime::duration>(std::chrono::system_clock::now());
}

void PastFlags::declare(Options& options, std::string since_help) {
  const auto time_into = [](std::string& value, const char* flag) {
    return [&value, flag](const std::string& typed) {
      value = typed.empty() ? " " : typed;  // so that an empty one is refused, and not ignored
      const bool is_since = std::string_view{flag} == "--since";
      history::parse_period(is_since ? value : "", is_since ? "" : value, wall_now());
    };
  };
  options.custom("--since", "TIME", time_into(since, "--since"), std::move(since_help));
  options.custom("--until", "TIME", time_into(until, "--until"), "End at this time, and not now");
  options.text("--history", "FILE", file, "Read this history, or the one in this state directory");
}

history::Period PastFlags::period() const {
  if (since.empty()) {
    refuse_usage(until.empty() ? "--history" : "--until", "needs --since",
                 "Say where to start, as in --since yesterday.");
  }
  const WallTime now = wall_now();
  const history::Period typed = history::parse_period(since, until, now);
  if (typed.since >= now) {
    refuse_usage("--since",
                 fmt::format("is {}, which is not in the past", history::local_text(typed.since)),
                 "Give an earlier time, such as 2h or yesterday.");
  }
  return {typed.since, std::min(typed.until, now)};
}

Past::Past(const std::string& file, std::string socket, FabricSource source)
    : socket_{std::move(socket)}, source_{std::move(source)} {
  if (socket_.empty()) socket_ = default_daemon_socket();
  for (const std::string& path :
       file.empty() ? history_files_at(socket_) : history_files_named(file)) {
    readers_.emplace_back(path);
  }
}

bool Past::is_chosen(std::string_view subnet) const {
  return subnet.empty() ||
         ((source_.ca.empty() || subnet.starts_with(source_.ca + ':')) &&
          (!source_.port || subnet.ends_with(fmt::format(":{}", unsigned{*source_.port}))));
}

Fabric Past::fabric() const {
  Draft draft;
  for (const history::Reader& reader : readers_) reader.add_nodes(draft);
  if (source_.name_map.empty()) return draft.build();
  return renamed(draft.build(), read_name_map(source_.name_map));
}

history::PastCounters Past::counters(history::Period period, std::size_t most_steps) const {
  return filled({period, most_steps});
}

history::PastCounters Past::errors(history::Period period) const {
  history::PastCounters counters{period, 2};
  counters.with_traffic = false;
  return filled(std::move(counters));
}

history::PastCounters Past::filled(history::PastCounters counters) const {
  for (const history::Reader& reader : readers_) {
    reader.add_counters(counters, [this](std::string_view subnet) { return is_chosen(subnet); });
  }
  return counters;
}

std::vector<history::Watch> Past::watches() const {
  std::vector<history::Watch> all;
  for (const history::Reader& reader : readers_) {
    for (history::Watch& watch : reader.watches()) {
      if (is_chosen(watch.subnet)) all.push_back(std::move(watch));
    }
  }
  return all;
}

Unwatched Past::gap_of(std::string subnet, history::Period period) const {
  Unwatched gap{std::move(subnet), period};
  const auto is_its = [&](std::string_view one) {
    return gap.subnet.empty() ? is_chosen(one) : one == gap.subnet;
  };
  for (const history::Reader& reader : readers_) {
    std::ranges::move(reader.other_masters(period, is_its), std::back_inserter(gap.masters));
  }
  return gap;
}

std::vector<Unwatched> Past::unwatched(history::Period period) const {
  const std::vector<history::Watch> all = watches();
  if (all.empty()) return {gap_of("", period)};
  // Local ports that have watched one subnet stand in for each other.
  std::map<std::string, std::string> first_of_subnet;
  std::map<Guid, std::string> first_by_guid;
  std::map<std::string, std::vector<history::Watch>> by_subnet;
  for (const history::Watch& watch : all) {
    const auto named = first_of_subnet.find(watch.subnet);
    std::string& first = first_by_guid[watch.subnet_guid];
    if (first.empty()) first = named == first_of_subnet.end() ? watch.subnet : named->second;
    first_of_subnet.try_emplace(watch.subnet, first);
    by_subnet[first].push_back(watch);
  }
  std::vector<Unwatched> gaps;
  for (auto& [subnet, its_watches] : by_subnet) {
    for (const history::Period gap : history::gaps_in(period, std::move(its_watches), wall_now())) {
      gaps.push_back(gap_of(by_subnet.size() > 1 ? subnet : "", gap));
    }
  }
  return gaps;
}

Problem Past::with_advice(Problem problem, Console& console) const {
  auto advice = advice_from_daemon(socket_, !watches().empty());
  if (!advice) advice = advice_from_fabric(source_, console);
  if (!advice->empty()) problem.cure = *advice + " " + problem.cure;
  return problem;
}

Problem Past::nothing_of(history::Period period, Console& console) const {
  const std::vector<history::Watch> all = watches();
  const Unwatched gap = gap_of("", period);
  std::string cure = gap.masters.empty() ? std::string{how_to_watch} : look_on_former_masters(gap);
  if (!all.empty()) {
    history::Period known = all.front().period;
    for (const history::Watch& watch : all) {
      known = {std::min(known.since, watch.period.since),
               std::max(known.until, watch.period.until)};
    }
    cure = fmt::format("Its samples reach from {}. {}", local_text(known), cure);
  }
  std::string fault = fmt::format("has no sample from {}", local_text(period));
  if (all.empty() && gap.masters.empty()) {
    const bool is_any = source_.ca.empty() && !source_.port;
    fault = is_any ? "has no history of the fabric" : "has no history of the chosen port's subnet";
  }
  const Problem problem{"no-history", "this host", fault, cure};
  return gap.masters.empty() ? with_advice(problem, console) : problem;
}

Problem not_watched(const Unwatched& gap) {
  return {"not-watched", gap.subnet.empty() ? "the fabric" : "the subnet at " + gap.subnet,
          fmt::format("was not watched from this host from {} ({})", local_text(gap.period),
                      history::length_text(gap.period.until - gap.period.since)),
          !gap.masters.empty()
              ? look_on_former_masters(gap)
              : "Either weftd was not running here, or another SM was the master, or "
                "the history does not reach back so far."};
}

Json gaps_json(const std::vector<Unwatched>& gaps) {
  return Json::array(gaps, [](const Unwatched& gap) {
    return Json{{"subnet", gap.subnet},
                {"since", gap.period.since},
                {"until", gap.period.until},
                {"masters", gap.masters}};
  });
}

std::vector<Problem> damage_in(const history::PastCounters& counters) {
  if (counters.damaged_records == 0) return {};
  return {{"history-damaged", "the history",
           fmt::format("has {} of this time", counted(counters.damaged_records, "damaged record")),
           "What they held is left out. Check the disk."}};
}

std::string errors_text(const history::PastPort& port) {
  std::string text;
  for (std::size_t i = 0; i < history::error_kinds; ++i) {
    if (port.errors[i] == 0) continue;
    text += fmt::format("{}{} +{}", text.empty() ? "" : ", ", mad::counter_names()[i].standard,
                        port.errors[i]);
  }
  return text;
}

}  // namespace weft
