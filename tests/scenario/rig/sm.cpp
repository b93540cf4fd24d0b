#include "tests/scenario/rig/sm.hpp"

#include <algorithm>

#include "tests/sim/host.hpp"

namespace weft::scenario {
namespace {

constexpr Duration longest_wait = 120s;

}  // namespace

Sm::Sm(sim::Network& network, sim::Port& port, config::Config config)
    : network{network}, port{port}, config{std::move(config)} {}

void Sm::launch() {
  kill();
  process = std::make_unique<sim::Process>(network, port);
  stores_ = 0;
  unsynced_.reset();
  const std::uint32_t run = network.next_id();
  seal = std::make_unique<sm::PeerSeal>(*process, config.keys, sm::PeerSeal::Nonce{run});
  sm::Hooks hooks{.report =
                      [this](Finding event) {
                        if (on_event) on_event(event);
                        events.push_back(std::move(event));
                      },
                  .store = [this](const sm::StoredState& state) { store(state); }};
  hooks.report_shared = [this](const sm::SharedEvent& event) { shared_events.push_back(event); };
  hooks.take_command = [this](const sm::PassedCommand& passed) {
    received.push_back(passed.command);
  };
  hooks.on_neighbour = [this](Guid, const std::string& message) { received.push_back(message); };
  hooks.incarnation = std::uint64_t{run} << 32;
  manager = std::make_unique<sm::Manager>(*seal, *process, hooks,
                                          std::make_shared<const config::Config>(config), disk);
  process->on_packet = [this](const mad::Packet& packet) {
    manager->on_packet(seal->opened(packet));
  };
}

void Sm::store(const sm::StoredState& state) {
  if (sync_time > Duration{}) {
    // As in the daemon, a later state takes the place of one that is still waiting.
    if (!unsynced_) process->at(process->now() + sync_time, [this] { sync(); });
    unsynced_ = state;
    ++stores_;
    return;
  }
  std::optional<Problem> failure;
  if (disk_is_full) {
    failure = Problem{"state-not-saved", "the disk", "is full", ""};
  } else {
    disk = state;
  }
  if (on_store) on_store();
  process->at(process->now(),
              [this, count = ++stores_, failure] { manager->on_stored(count, failure); });
}

void Sm::sync() {
  if (!unsynced_) return;
  disk = *std::exchange(unsynced_, std::nullopt);
  if (on_store) on_store();
  manager->on_stored(stores_, std::nullopt);
}

Sm& Sm::start() {
  launch();
  if (!process->claim_sm()) throw std::logic_error{port.name() + " has an SM already"};
  settled_.reset();
  manager->start([this](const sm::Outcome& outcome) { settled_ = outcome; });
  return *this;
}

sm::Outcome Sm::dry_run() {
  launch();
  return preview();
}

void Sm::kill() {
  if (process) process->kill();
  manager.reset();
  process.reset();
}

void Sm::stop() {
  await([this](sm::OutcomeHandler done) { manager->stop([done] { done({}); }); });
  kill();
}

sm::Outcome Sm::await(const std::function<void(sm::OutcomeHandler)>& ask) {
  const auto outcome = std::make_shared<std::optional<sm::Outcome>>();
  ask([outcome](const sm::Outcome& given) { *outcome = given; });
  if (!network.run_until([&] { return outcome->has_value(); }, longest_wait, 1ms)) {
    throw std::runtime_error{"the manager never answered:\n" + log()};
  }
  return **outcome;
}

sm::Outcome Sm::settled() {
  if (!network.run_until([&] { return settled_.has_value(); }, longest_wait, 1ms)) {
    throw std::runtime_error{"the manager never settled:\n" + log()};
  }
  return *settled_;
}

sm::Outcome Sm::sweep(bool rebalance) {
  return await([&](sm::OutcomeHandler done) { manager->sweep(rebalance, std::move(done)); });
}

sm::Outcome Sm::reload(bool force) {
  seal->set_keys(config.keys);
  return await([&](sm::OutcomeHandler done) {
    manager->reload(std::make_shared<const config::Config>(config), std::move(done), force);
  });
}

sm::Outcome Sm::preview() {
  return await([&](sm::OutcomeHandler done) {
    manager->preview(std::make_shared<const config::Config>(config), std::move(done));
  });
}

sm::Outcome Sm::hand_over(std::optional<Guid> to) {
  return await([&](sm::OutcomeHandler done) { manager->hand_over(to, std::move(done)); });
}

sm::Outcome Sm::drain(const sim::Port& place, bool drained) {
  const PortKey key{place.device->info.node_guid, PortNumber{place.number}};
  return await(
      [&](sm::OutcomeHandler done) { manager->drain({{key}, !drained}, "", std::move(done)); });
}

bool Sm::is(SmState state) const { return is_running() && status().state == state; }

std::string Sm::log(std::string_view code) const {
  std::string lines;
  for (const Finding& event : events) {
    if (code.empty() || event.what.code == code) lines += to_string(event.what) + "\n";
  }
  return lines;
}

std::size_t Sm::count(std::string_view code) const {
  return std::ranges::count_if(events,
                               [&](const Finding& event) { return event.what.code == code; });
}

config::Config with_priority(std::uint8_t priority) { return {.election = {.priority = priority}}; }

config::Access storage_partition(const std::string& pattern) {
  using config::Member;
  config::Access access{.configured = true};
  access.partitions[0].members = {{.kind = Member::Kind::all}};
  access.partitions.push_back({.name = "storage",
                               .key = PKey{2},
                               .members = {{.kind = Member::Kind::name_pattern,
                                            .pattern = pattern,
                                            .membership = config::Membership::full}},
                               .groups = {{.mgid = sim::broadcast_group(PKey{2})}}});
  return access;
}

}  // namespace weft::scenario
