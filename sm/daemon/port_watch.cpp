#include "sm/daemon/port_watch.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <system_error>
#include <utility>

#include "sm/daemon/file_writes.hpp"

namespace weft::watch {

void json_fields(MaybeConst<SlowedLink> auto& m, auto& field) {
  field("near", m.ends[0])("far", m.ends[1])("best", m.best);
}
void json_fields(MaybeConst<FaultyCable> auto& m, auto& field) {
  field("near", m.ends[0])("far", m.ends[1])("place", m.place)("part", m.part)("serial", m.serial);
}
void json_fields(MaybeConst<Memory> auto& m, auto& field) {
  field("slowed", m.slowed)("faulty", m.faulty);
}

}  // namespace weft::watch

namespace weft::weftd {

PortWatch::PortWatch(Surroundings around, const mad::LocalPort& port, const config::Config& config)
    : around_{std::move(around)},
      label_{control::subnet_label(port.device.adapter, port.device.number)},
      path_{fmt::format("{}/{}.links", config.daemon.state_directory, port.guid)},
      silences_{port.is_simulated()},
      checker_{around_.loop},
      watcher_{around_.window, make_hooks(), config.monitoring, name_of(port), load()} {}

watch::Watcher::Hooks PortWatch::make_hooks() {
  return {
      .status = [this] { return around_.manager.status(); },
      .is_busy = [this] { return around_.manager.is_busy(); },
      .offload = [this](Task work, Task done) { checker_.run(std::move(work), std::move(done)); },
      .on_bad_link =
          [this](const sm::BadLink& link) {
            around_.execute({.kind = sm::AdminCommand::Kind::bad_link, .link = link});
          },
      .on_sample = around_.on_sample,
      .report =
          [this](const Finding& finding, bool cleared) {
            around_.on_event(around_.events.report_finding(label_, finding, cleared));
          },
      .recall = [this](const Fabric& fabric) { return open_in_history(fabric); },
      .is_silenced =
          [this](const Problem& problem, const std::shared_ptr<const Fabric>& fabric) {
            // Once for each look, and not for each of its findings.
            if (around_.loop.now() - silences_read_ >= 50ms) {
              silences_read_ = around_.loop.now();
              silences_.refresh();
            }
            return silences_.covers(problem, fabric);
          },
      .store = [this](const watch::Memory& memory) { store(memory); }};
}

// The events may be those of another SM, or of another local port, that was the master before.
std::vector<Finding> PortWatch::open_in_history(const Fabric& fabric) const {
  std::map<watch::FindingKey, const control::PastEvent*> open;
  for (const control::PastEvent& event : around_.events.recent()) {
    if (!event.cleared) continue;
    const bool is_here =
        event.subnet == label_ || std::ranges::any_of(event.what.ports, [&](PortKey key) {
          const auto port = fabric.find_port(key);
          return port && (fabric[*port].is_cabled() || fabric.node_of(*port).is_switch());
        });
    if (*event.cleared) {
      open.erase(watch::key_of(event.what));
    } else if (is_here) {
      open[watch::key_of(event.what)] = &event;
    }
  }
  std::vector<Finding> findings;
  findings.reserve(open.size());
  for (const auto& [key, event] : open) findings.push_back({event->severity, event->what});
  return findings;
}

void PortWatch::add_findings(control::SubnetReport& report, const sm::Status& status) {
  report.findings = watcher_.findings(report.problems);
  if (report.problems.empty() && report.findings.empty()) return;
  silences_.refresh();
  for (const auto* problems : {&report.findings, &report.problems}) {
    for (const Problem& problem : *problems) {
      // To silence a bad link is also to silence that the routes avoid it.
      const bool follows_silenced =
          problem.code == "link-avoided" && std::ranges::any_of(report.silenced, [&](auto& other) {
            return watch::link_of(other) == watch::link_of(problem);
          });
      if (follows_silenced || silences_.covers(problem, status.fabric)) {
        report.silenced.push_back(problem);
      }
    }
  }
}

watch::Memory PortWatch::load() {
  constexpr std::size_t most_bytes = 16 << 20;
  std::error_code ignored;
  const auto status = std::filesystem::status(path_, ignored);
  if (!std::filesystem::exists(status)) return {};
  std::string fault = "is not a regular file";
  try {
    if (std::filesystem::is_regular_file(status)) {
      return JsonReader{Json::parse(read_text_file(path_, most_bytes))}.as<watch::Memory>();
    }
  } catch (const Error& error) {
    fault = error.problem().fault;
  } catch (const JsonError& error) {
    fault = "is damaged: " + error.fault;
  }
  around_.events.report(
      label_, {Severity::warning,
               {"state-damaged", path_, fault,
                "weftd forgets how fast links ran before, and where cables have had errors." +
                    set_aside(path_)}});
  return {};
}

void PortWatch::store(const watch::Memory& memory) {
  const auto error = std::make_shared<std::error_code>();
  around_.disk.run([path = path_, memory,
                    error] { *error = replace_file(path, Json(memory).on_one_line() + '\n'); },
                   lifetime_.guard([this, error] {
                     if (std::exchange(store_has_failed_, static_cast<bool>(*error)) || !*error)
                       return;
                     around_.events.report(
                         label_,
                         {Severity::warning,
                          {"state-not-saved", path_, "cannot be written: " + error->message(),
                           "After a restart weftd will not know how fast links ran before."}});
                   }));
}

}  // namespace weft::weftd
