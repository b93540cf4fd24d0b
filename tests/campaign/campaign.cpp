#include "tests/campaign/campaign.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

#include "fabric/shapes.hpp"
#include "tests/campaign/administrator.hpp"
#include "tests/campaign/device_faults.hpp"
#include "tests/campaign/invariants.hpp"

namespace weft::campaign {
namespace {

using scenario::Sm;

constexpr unsigned faults_in_a_storm = 14;
constexpr unsigned chores_in_a_day = 5;
constexpr Duration longest_boot = 120s;  // a device that takes longer counts as faulty

Fabric some_fabric(std::uint64_t seed) {
  sim::Dice dice{~seed};
  const char* shape =
      dice.one_of({"pair", "star 4", "fat2 3 2 2", "fat2 2 1 2", "fat2 2 2 2 2", "fat3 4 2",
                   "ring 4 1", "ring 6 1", "torus 3 2 1 1", "random 6 4 1"});
  return make_shape(shape, {.shuffle = true, .seed = seed});
}

class Campaign {
 public:
  explicit Campaign(const Options& options)
      : options_{options},
        dice_{options.seed},
        network_{some_fabric(options.seed),
                 {.seed = options.seed, .vary = true, .invariants = true}},
        cables_{network_.cables()},
        hosts_{sim::start_hosts(network_)},
        started_{network_.now()} {
    network_.tap = options.bug;
    set_up_managers();
    network_.on_write = [this](const sim::Write& write) { on_write(write); };
  }

  Report run() {
    if (dice_.chance(0.3)) trace(device_faults_->inject(pick(network_.devices())));
    for (Sm& sm : sms_) {
      administrator_->start(sm);
      network_.run_for(dice_.up_to(1s));
    }
    keep_looking();
    if (dice_.chance(0.5)) network_.run_for(6s);
    for (unsigned i = 0; i < faults_in_a_storm; ++i) {
      while (dice_.chance(0.35)) {
        administrator_->begin_chore();
        wait_a_while();
      }
      strike();
      administrator_->look();
      wait_a_while();
    }
    // First with the cables as they are, which may leave several subnets, and with some devices
    // still faulty. Then with every cable back and no fault.
    trace(device_faults_->clear_some(0.3));
    std::string failures = calm();
    for (sim::Port* cable : cables_) network_.plug(*cable);
    trace("every cable is back");
    trace(device_faults_->clear_some(1));
    if (failures.empty()) failures = calm();
    if (failures.empty()) failures = work_for_a_day();
    return {failures + checker_->failures() + network_.journal.complaints(), story_};
  }

 private:
  void set_up_managers() {
    config::Config config;
    config.subnet.lmc = dice_.chance(0.2) ? 1 : 0;
    if (dice_.chance(0.2)) config.keys = {.m_key = 0xC0FFEE, .m_key_protection = 2};
    if (config.keys.m_key != 0 && dice_.chance(0.7)) config.keys.secret = std::string(32, 's');
    const bool is_open = dice_.chance(0.3);
    const bool edits_partitions =
        !is_open && dice_.chance(0.8) && (config.keys.m_key == 0 || !config.keys.secret.empty());
    Orders::File file;
    if (!is_open) {
      file = {{&network_.port("node00001"), full_member},
              {&network_.port("node00002"), full_member}};
      config.access =
          edits_partitions ? access_of(file, 0) : scenario::storage_partition("node0000[12]");
    }
    std::set<const sim::Port*> taken;
    const std::size_t count = std::min<std::size_t>(2 + dice_.below(2), network_.devices().size());
    while (sms_.size() < count) {
      sim::Port& port = pick(network_.devices()).first_end_port();
      if (!taken.insert(&port).second) continue;
      config.election.priority = static_cast<std::uint8_t>(dice_.below(3));
      sms_.emplace_back(network_, port, config).on_event = [this, &port](const Finding& event) {
        if (options_.keeps_trace)
          trace(fmt::format("  [{}] {}", port.name(), to_string(event.what)));
      };
      sms_.back().sync_time = dice_.one_of<Duration>({1ms, 20ms, 200ms});
      trace(fmt::format("{} has an SM of priority {}, whose disk takes {} ms", port.name(),
                        config.election.priority, sms_.back().sync_time / 1ms));
    }
    std::set<const sim::Device*> with_sms;
    for (const sim::Port* port : taken) with_sms.insert(port->device);
    device_faults_.emplace(network_, dice_, std::move(with_sms));
    orders_.emplace(network_, sms_, std::move(file));
    administrator_.emplace(
        network_, dice_, sms_, *orders_, edits_partitions,
        Administrator::Hooks{std::bind_front(&Campaign::trace, this), options_.before_start});
    checker_.emplace(*orders_, is_open, std::move(taken));
    for (Sm& sm : sms_)
      sm.on_store = [this, &sm] { checker_->on_leases(sm.disk.leases, network_.now()); };
  }

  template <typename Items>
  auto pick(Items& items) -> decltype(items[0]) {
    return items[dice_.below(items.size())];
  }

  void keep_looking() {
    administrator_->look();
    network_.clock.after(250ms, [this] { keep_looking(); });
  }

  void wait_a_while() { network_.run_for(dice_.up_to(dice_.one_of<Duration>({2ms, 300ms, 4s}))); }

  // On a sound fabric most chores are acknowledged, so the checks that follow each are exact.
  std::string work_for_a_day() {
    for (unsigned i = 0; i < chores_in_a_day; ++i) {
      if (dice_.chance(0.1)) {
        start_all();
        administrator_->roll_out_edit();
      } else {
        administrator_->begin_chore();
      }
      // The mishap comes straight after the reply, or else in the middle of the chore.
      network_.run_until([this] { return administrator_->why_waiting().empty(); },
                         dice_.chance(0.8) ? 20s : dice_.up_to(300ms), 1ms);
      suffer_mishap();
      if (std::string why = settle(2); !why.empty()) return why;
    }
    return calm();
  }

  void suffer_mishap() {
    const auto master = std::ranges::find_if(sms_, [](Sm& sm) { return sm.is(SmState::master); });
    const std::uint64_t mishap = master == sms_.end() ? 0 : dice_.below(6);
    if (mishap == 1) hand_over(*master);
    if (mishap == 2) reboot(*master->port.device);
    if (mishap == 3 || mishap == 4) end_or_start(*master);
    for (Sm& sm : sms_) {
      if (mishap == 5 && sm.is_running()) end_or_start(sm);
    }
    if (dice_.chance(0.5)) reboot(*pick(orders_->hosts)->device, false);
    administrator_->look();
    network_.run_for(dice_.up_to(1s));
    for (Sm& sm : sms_) {
      if (!sm.is_running() && dice_.chance(0.6)) end_or_start(sm);
    }
    while (std::ranges::none_of(sms_, &Sm::is_running)) {
      network_.run_for(500ms);
      if (Sm& sm = pick(sms_); !sm.is_running()) end_or_start(sm);
    }
  }

  void strike() {
    switch (dice_.below(12)) {
      case 0: return change_weather();
      case 1:
      case 2:
      case 3: return move_cable(*pick(cables_));
      case 4: return reboot(pick(network_.devices()));
      case 5: return end_or_start(pick(sms_));
      case 6: return pause_or_resume(pick(sms_));
      case 7: return hand_over(pick(sms_));
      case 8:
      case 9: return make_odd(pick(network_.devices()));
      default:
        ambush_ = {.writes_to_go = 1 + dice_.below(20), .kills = dice_.chance(0.5)};
        return dice_.chance(0.5) ? move_cable(*pick(cables_)) : reboot(pick(network_.devices()));
    }
  }

  // A reboot gives the manager cause to write to it.
  void make_odd(sim::Device& device) {
    if (dice_.chance(0.15)) return trace(device_faults_->clear_some(0.5));
    trace(device_faults_->inject(device));
    if (dice_.chance(0.5)) reboot(device);
  }

  void change_weather() {
    network_.faults = {.loss = dice_.one_of({0.0, 0.02, 0.1}),
                       .duplication = dice_.one_of({0.0, 0.05}),
                       .delay = dice_.one_of({0.0, 0.2}),
                       .busy = dice_.one_of({0.0, 0.02})};
    trace(fmt::format("loss is {}, duplication {}, delay {}", network_.faults.loss,
                      network_.faults.duplication, network_.faults.delay));
  }

  void move_cable(sim::Port& cable) {
    trace(fmt::format("{} is {}", cable.name(), cable.peer != nullptr ? "pulled" : "plugged"));
    cable.peer != nullptr ? network_.pull(cable) : network_.plug(cable);
  }

  void reboot(sim::Device& device, bool may_stay_silent = true) {
    if (!device.powered) return;
    const Duration silence =
        may_stay_silent ? device_faults_->silence_after_reboot(device) : Duration{};
    trace(
        fmt::format("{} reboots, and is then silent for {} ms", device.description, silence / 1ms));
    checker_->on_power_off(device);
    network_.reboot(device, dice_.up_to(2s), silence);
  }

  void end_or_start(Sm& sm) {
    if (!sm.port.device->powered) return;
    trace(fmt::format("the SM on {} {}", sm.port.name(), sm.is_running() ? "is killed" : "starts"));
    sm.is_running() ? sm.kill() : administrator_->start(sm);
  }

  void pause_or_resume(Sm& sm) {
    if (!sm.is_running()) return;
    trace(fmt::format("the SM on {} {}", sm.port.name(),
                      sm.process->is_paused() ? "wakes" : "is paused"));
    sm.process->is_paused() ? sm.process->resume() : sm.process->pause();
  }

  void hand_over(Sm& sm) {
    if (!sm.is(SmState::master) || sm.process->is_paused()) return;
    sm.manager->hand_over({}, [](const sm::Outcome&) {});
  }

  void on_write(const sim::Write& write) {
    checker_->on_write(write);
    if (write.verdict >= sim::Verdict::quirk_refused) note_leases(*write.port);
    if (options_.keeps_trace &&
        std::exchange(complaints_, network_.journal.complaints()) != complaints_)
      trace("SOMETHING HAS GONE WRONG");
    if (options_.keeps_trace && (write.changed || write.verdict != sim::Verdict::accepted))
      trace(fmt::format("    [{}] {}", write.sender->name(), describe(write)));
    if (ambush_.writes_to_go == 0 || --ambush_.writes_to_go > 0) return;
    for (Sm& sm : sms_) {
      if (&sm.port != write.sender || !sm.is_running() || sm.process->is_paused()) continue;
      ambush_.kills ? end_or_start(sm) : pause_or_resume(sm);
      administrator_->look();
    }
  }

  // A port that takes no LID has a claim to one all the same.
  void note_leases(const sim::Port& port) {
    for (const Sm& sm : sms_) {
      const auto lease = sm.disk.leases.find(port.guid);
      if (lease != sm.disk.leases.end()) checker_->on_claim(port, lease->second);
    }
  }

  std::string calm() {
    trace("all is quiet");
    network_.faults = {};
    ambush_ = {};
    network_.run_for(2s);
    start_all();
    return settle(3);
  }

  void start_all() {
    for (Sm& sm : sms_) {
      if (!sm.is_running()) end_or_start(sm);
      if (sm.is_running()) sm.process->resume();
    }
  }

  // The subnet must also stay up, for this many checks.
  std::string settle(unsigned checks) {
    unsigned checks_passed = 0;
    std::string why;
    for (const Time end = network_.now() + options_.time_to_recover;
         checks_passed < checks && network_.now() < end;) {
      network_.run_for(1s);
      const std::string now = why_not_right();
      checks_passed = now.empty() ? checks_passed + 1 : 0;
      if (!now.empty()) why = now;
    }
    return checks_passed < checks ? why + "\n" : "";
  }

  std::string why_not_right() {
    const auto is_booting = [&](const sim::Device& device) {
      if (!device.powered) return true;
      return device.booting_until && *device.booting_until < network_.now() + longest_boot;
    };
    if (std::ranges::any_of(network_.devices(), is_booting)) return "a device is still booting";
    std::string why = administrator_->why_waiting();
    if (why.empty() && !device_faults_->any()) why = why_not_recovered(network_, sms_, hosts_);
    if (why.empty()) why = checker_->why_not_contained(network_, sms_);
    const bool is_whole =
        !device_faults_->any() && std::ranges::all_of(cables_, &sim::Port::link_is_up);
    for (const Sm& sm : sms_) {
      if (!why.empty() || !is_whole || !sm.is(SmState::master)) continue;
      why = orders_->why_not_drained(orders_->index_of(sm.port));
    }
    return why;
  }

  void trace(const std::string& line) {
    if (!options_.keeps_trace) return;
    story_ += fmt::format("{:10.6f} {}\n", (network_.now() - started_) / 1.0s, line);
  }

  // The SM that makes the next so many writes is killed, or paused, on the last of them.
  struct Ambush {
    std::uint64_t writes_to_go{};
    bool kills{};
  };

  const Options& options_;
  sim::Dice dice_;
  sim::Network network_;
  std::vector<sim::Port*> cables_;
  std::deque<sim::Host> hosts_;
  Time started_;
  std::string story_;
  std::string complaints_;  // as last traced
  std::deque<Sm> sms_;
  std::optional<Orders> orders_;
  std::optional<Administrator> administrator_;
  std::optional<InvariantChecker> checker_;
  std::optional<DeviceFaults> device_faults_;
  Ambush ambush_;
};

}  // namespace

Report run(const Options& options) { return Campaign{options}.run(); }

void share_out_seeds(std::uint64_t first, std::uint64_t count,
                     const std::function<bool(std::uint64_t seed)>& take) {
  const std::uint64_t end = first + count;
  std::atomic<std::uint64_t> next{first};
  const auto work = [&] {
    for (std::uint64_t seed = next++; seed < end; seed = next++) {
      if (!take(seed)) next = end;
    }
  };
  std::vector<std::jthread> workers(std::max(std::thread::hardware_concurrency(), 1U));
  for (std::jthread& worker : workers) worker = std::jthread{work};
}

}  // namespace weft::campaign
