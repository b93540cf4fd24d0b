#include "sm/daemon/port_watch.hpp"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "sm/daemon/file_writes.hpp"

namespace weft::weftd {

PortWatch::PortWatch(Surroundings around, const mad::LocalPort& port, const config::Config& config)
    : around_{std::move(around)},
      label_{control::subnet_label(port.device.adapter, port.device.number)},
      path_{fmt::format("{}/{}.links", config.daemon.state_directory, port.guid)},
      silences_{port.is_simulated()},
      own_memory_{around_.is_monitor ? load() : watch::Memory{}},
      checker_{around_.loop},
      watcher_{around_.window, make_hooks(), config.monitoring, name_of(port)} {}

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
            around_.events.report_finding(label_, finding, cleared);
            around_.execute({.kind = sm::AdminCommand::Kind::share_event,
                             .event = finding,
                             .cleared = cleared});
          },
      .is_silenced =
          [this](const Problem& problem, const std::shared_ptr<const Fabric>& fabric) {
            // Once for each look, and not for each of its findings.
            if (around_.loop.now() - silences_read_ >= 50ms) {
              silences_read_ = around_.loop.now();
              silences_.refresh();
            }
            return silences_.covers(problem, fabric);
          },
      .follows_master = [this] { return around_.manager.follows_master(); },
      .recall = [this]() -> const watch::Memory& {
        return around_.is_monitor ? own_memory_ : around_.manager.watched();
      },
      .store = [this](const watch::Memory& memory) { store(memory); }};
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
      return watch::decode_memory(read_text_file(path_, most_bytes));
    }
  } catch (const Error& error) {
    fault = error.problem().fault;
  } catch (const JsonError& error) {
    fault = "is damaged: " + error.fault;
  }
  around_.events.report(label_,
                        {Severity::warning,
                         {"state-damaged", path_, fault,
                          "weftd forgets its open findings, and what it knew of links and cables." +
                              set_aside(path_)}});
  return {};
}

void PortWatch::store(const watch::Memory& memory) {
  if (!around_.is_monitor) {
    return around_.execute(
        {.kind = sm::AdminCommand::Kind::store_watched, .message = watch::encode_memory(memory)});
  }
  own_memory_ = memory;
  const auto error = std::make_shared<std::error_code>();
  around_.disk.run([path = path_, memory,
                    error] { *error = replace_file(path, watch::encode_memory(memory) + '\n'); },
                   lifetime_.guard([this, error] {
                     if (std::exchange(store_has_failed_, static_cast<bool>(*error)) || !*error)
                       return;
                     around_.events.report(
                         label_,
                         {Severity::warning,
                          {"state-not-saved", path_, "cannot be written: " + error->message(),
                           "After a restart weftd will raise its open findings again."}});
                   }));
}

}  // namespace weft::weftd
