// An SM and its watcher on the strict simulator, in virtual time.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "mad/registers.hpp"
#include "sm/watch/watcher.hpp"
#include "tests/scenario/bed.hpp"
#include "tests/sim/cables.hpp"

namespace weft::scenario {

using testing::ElementsAre;
using testing::IsEmpty;

inline constexpr LinkMode one_lane{1, Speed::sdr};
inline constexpr LinkMode four_lanes{4, Speed::qdr};

struct WatchOf {
  explicit WatchOf(Sm& owner) : owner{owner} {}

  void kill() {
    watcher.reset();
    window.reset();
    owner.kill();
  }

  void start() {
    kill();
    owner.start().settled();
    window.emplace(*owner.process, *owner.process, watch::sampling_limits);
    owner.process->on_packet = [this](const mad::Packet& packet) {
      const mad::Class of{packet.bytes.at(1)};
      if (of == mad::Class::performance || of == mad::vendor_class) {
        window->on_packet(packet);
      } else {
        owner.manager->on_packet(owner.seal->opened(packet));
      }
    };
    owner.on_event = [this](const Finding& event) {
      if (watcher) watcher->take_event(event);
    };
    watcher.emplace(*window, hooks(), owner.config.monitoring, "sim0 port 1");
    owner.network.run_for(2s);
    // Errors count only from the first sample on.
    const auto is_ready = [this] { return !owner.is(SmState::master) || watcher->sample(); };
    EXPECT_TRUE(owner.network.run_until(is_ready, 10s));
  }

  watch::Watcher::Hooks hooks() {
    return {.status = [this] { return frozen ? *frozen : owner.status(); },
            .is_busy = [this] { return !frozen && owner.manager->is_busy(); },
            .offload = [this](Task work, Task done) { owner.process->offload(work, done); },
            .on_bad_link = [this](const sm::BadLink& link) { owner.manager->on_bad_link(link); },
            .on_sample = [this](const auto&) { ++samples; },
            .report =
                [this](const Finding& finding, bool cleared) {
                  events.push_back((cleared ? "-" : "+") + to_string(finding.what.code));
                  text += to_string(finding.what) + "\n";
                  open[watch::key_of(finding.what)] = finding;
                  if (cleared) open.erase(watch::key_of(finding.what));
                },
            .is_silenced = [this](const Problem&, const auto&) { return is_silenced; },
            .follows_master = [this] { return owner.manager->follows_master(); },
            .recall = [this]() -> const watch::Memory& { return owner.disk.watched; },
            .store =
                [this](const watch::Memory& now) {
                  if (!frozen) owner.manager->store_watched(watch::encode_memory(now));
                }};
  }

  std::string listed() {
    std::vector<Problem> problems = owner.status().problems;
    return text_of(watcher->findings(problems));
  }

  Sm& owner;
  std::optional<sm::Status> frozen;
  std::map<watch::FindingKey, Finding> open;
  std::vector<std::string> events;
  std::string text;
  std::size_t samples{};
  bool is_silenced{};
  std::optional<mad::Window> window;
  std::optional<watch::Watcher> watcher;
};

struct Watched : Bed, WatchOf {
  explicit Watched(std::string_view shape, config::Monitoring monitoring = {})
      : Bed{shape, {.spare_ports = 1}}, WatchOf{sm} {
    sm.config.monitoring = monitoring;
    start();
  }

  void retrain(sim::Port& end, LinkMode mode) {
    end.mode = end.peer->mode = mode;
    network.pull(end);
    network.run_for(3s);
    network.plug(end);
  }
};

}  // namespace weft::scenario
