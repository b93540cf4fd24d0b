#include "sm/daemon/served_port.hpp"

#include <random>

#include "fabric/hosts.hpp"
#include "mad/registers.hpp"
#include "sm/peers/peer_packet.hpp"

namespace weft::weftd {
namespace {

// Calls the handler exactly once, from the loop. If it is destroyed first, it passes the fallback.
template <typename Value>
class GuaranteedCallback {
 public:
  GuaranteedCallback(EventLoop& loop, std::function<void(Value)> handler, Value fallback)
      : loop_{loop}, handler_{std::move(handler)}, fallback_{std::move(fallback)} {}
  GuaranteedCallback(const GuaranteedCallback&) = delete;
  GuaranteedCallback& operator=(const GuaranteedCallback&) = delete;
  ~GuaranteedCallback() { call(std::move(fallback_)); }

  void call(Value value) {
    if (!handler_) return;
    loop_.soon([handler = std::exchange(handler_, nullptr), value = std::move(value)]() mutable {
      handler(std::move(value));
    });
  }

 private:
  EventLoop& loop_;
  std::function<void(Value)> handler_;
  Value fallback_;
};

std::uint64_t random_word() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>{}(device);
}

}  // namespace

ServedPort::ServedPort(const DaemonContext& context, const mad::LocalPort& port,
                       const config::Loaded& loaded, Task on_port_gone,
                       std::function<bool()> may_be_spare)
    : loop_{context.loop},
      transport_{
          port, context.dry_run || context.monitor ? mad::Role::client : mad::Role::subnet_manager},
      seal_{transport_,
            loaded.config.keys,
            {static_cast<std::uint32_t>(random_word()), random_word()}},
      label_{control::subnet_label(port.device.adapter, port.device.number)},
      state_file_{loop_,
                  context.disk,
                  loaded.config.daemon.state_directory,
                  port.guid,
                  context.dry_run || context.monitor ? StateFile::Access::read_only
                                                     : StateFile::Access::read_write,
                  context.events.sink(label_)},
      may_be_spare_{std::move(may_be_spare)},
      is_monitor_{context.monitor},
      counter_window_{transport_, loop_, watch::sampling_limits},
      receiver_{loop_, transport_, [this](const mad::Packet& packet) { on_packet(packet); },
                [this, gone = std::move(on_port_gone)] { port_gone_.set({}, gone); }} {
  sm::StoredState stored = state_file_.load();
  had_link_ = port.state >= PortState::init || !stored.leases.empty();
  override_leases(stored, loaded.leases);
  drained_ = stored.drained;

  const auto report = [this, sink = context.events.sink(label_)](Finding event) {
    if (event.what.code == "no-link" && is_spare())
      event = {Severity::info, spare_note(local_port())};
    if (!watch_ || !watch_->watcher().take_event(event)) sink(std::move(event));
  };
  sm::Hooks hooks{.report = report, .store = [this](const sm::StoredState& state) {
                    drained_ = state.drained;
                    had_link_ = had_link_ || sees_link();
                    state_file_.store(state);
                  }};
  hooks.take_command = [&loop = loop_, take = context.on_passed_command,
                        guid = port.guid](const sm::PassedCommand& passed) {
    if (take) loop.soon([=] { take(guid, passed); });
  };
  state_file_.on_stored = [this](std::uint64_t count, const std::optional<Problem>& failure) {
    if (recorder_) recorder_->note_stored(count, failure);
    manager_->on_stored(count, failure);
  };
  const sm::ConfigPointer config = config_for_port(loaded.config);
  context.events.note_own_port(port.guid);
  hooks.report_shared = [this, &events = context.events](const sm::SharedEvent& event) {
    // The master has not logged these either: its watcher raises them as findings.
    if (event.cleared || !watch::becomes_finding(event.what)) events.add_shared(label_, event);
  };
  hooks.incarnation = random_word();
  hooks.on_neighbour = [this](Guid from, const std::string& message) {
    if (on_neighbour) on_neighbour(from, message);
  };
  mad::Transport* transport = &seal_;
  Executor* executor = &loop_;
  if (RecordFile* record = context.record) {
    recorder_.emplace(
        seal_, loop_, [record](const std::string& entry) { record->append(entry); },
        record->next_manager(), *config, stored, hooks.incarnation);
    transport = &*recorder_;
    executor = &*recorder_;
  }
  manager_ = std::make_unique<sm::Manager>(*transport, *executor, std::move(hooks), config,
                                           std::move(stored));
  tell_time();
  if (context.watches) start_watch(context, *config);
}

// The SM has no wall clock of its own, and this host's may be set at any time.
void ServedPort::tell_time() {
  const auto seconds = std::chrono::system_clock::now().time_since_epoch() / 1s;
  execute({.kind = sm::AdminCommand::Kind::set_clock,
           .wall_seconds = static_cast<std::uint64_t>(seconds)});
  next_time_.set(1min, [this] { tell_time(); });
}

void ServedPort::start_watch(const DaemonContext& context, const config::Config& config) {
  const auto on_sample = [this, tell = context.on_sample](const discovery::SamplePointer& sample) {
    if (tell) tell(label_, sample, watch_->watcher().raised());
  };
  watch_ = std::make_unique<PortWatch>(
      PortWatch::Surroundings{
          .loop = loop_,
          .disk = context.disk,
          .events = context.events,
          .window = counter_window_,
          .manager = *manager_,
          .execute = [this](sm::AdminCommand command) { execute(std::move(command)); },
          .on_sample = on_sample,
          .is_monitor = is_monitor_},
      local_port(), config);
}

void ServedPort::when_checked(Task task) {
  if (!watch_) return task();
  const auto callback = std::make_shared<GuaranteedCallback<bool>>(
      loop_, [task = std::move(task)](bool) { task(); }, false);
  watch_->watcher().when_checked([callback] { callback->call(true); });
}

bool ServedPort::sees_link() const {
  if (!manager_) return false;
  const auto fabric = manager_->fabric();
  return fabric->origin() != no_port && (*fabric)[fabric->origin()].info.link_is_up();
}

bool ServedPort::has_had_link() const {
  had_link_ = had_link_ || sees_link();
  return had_link_ && (!retired_ || sees_link());
}

Problem spare_note(const mad::LocalPort& port) {
  return {"port-spare",
          name_of(port),
          "has never had a link, or its cable was forgotten, so it is taken for a spare port",
          "weftd will serve it if it gets one.",
          {{port.node_guid, port.device.number}}};
}

sm::ConfigPointer ServedPort::config_for_port(const config::Config& config) const {
  const config::PortIdentity identity{local_port().guid, local_port().device.adapter,
                                      local_port().device.number};
  return std::make_shared<const config::Config>(config::for_port(config, identity));
}

std::size_t ServedPort::hosts_in(const std::shared_ptr<const Fabric>& fabric) const {
  if (counted_fabric_.lock() != fabric) host_count_ = count_hosts(*fabric);
  counted_fabric_ = fabric;
  return host_count_;
}

void ServedPort::execute(sm::AdminCommand command, sm::OutcomeHandler done) {
  if (command.config) command.config = config_for_port(*command.config);
  const auto callback = std::make_shared<GuaranteedCallback<sm::Outcome>>(
      loop_, std::move(done),
      sm::Outcome{.refusal =
                      Problem{"port-closed", name_of(local_port()), "is no longer served", ""}});
  if (command.kind == sm::AdminCommand::Kind::reload) seal_.set_keys(command.config->keys);
  using enum sm::AdminCommand::Kind;
  if (command.kind == start && is_monitor_) command.kind = monitor;
  if (command.kind == reload && watch_) watch_->watcher().configure(command.config->monitoring);
  if (recorder_) recorder_->note(command);
  sm::carry_out(*manager_, command,
                [callback](const sm::Outcome& outcome) { callback->call(outcome); });
}

void ServedPort::on_packet(const mad::Packet& packet) {
  const auto is_of = [&](mad::Class wanted) {
    return packet.bytes.size() > 1 && mad::Class{packet.bytes[1]} == wanted;
  };
  if (is_of(mad::Class::performance) || is_of(mad::vendor_class)) {
    counter_window_.on_packet(packet);
  } else if (sm::is_peer_mad(packet.bytes)) {
    give_to_manager(seal_.opened(packet));
  } else {
    give_to_manager(packet);
  }
}

void ServedPort::give_to_manager(const mad::Packet& packet) {
  if (recorder_) recorder_->note(packet);
  manager_->on_packet(packet);
}

void execute_on_all(const std::vector<ServedPort*>& ports, const sm::AdminCommand& command,
                    std::function<void(const std::vector<PortOutcome>&)> done) {
  if (ports.empty()) return done({});
  const auto outcomes = std::make_shared<std::vector<PortOutcome>>(ports.size());
  const auto left = std::make_shared<std::size_t>(ports.size());
  for (std::size_t i = 0; i < ports.size(); ++i) {
    (*outcomes)[i].port = ports[i]->local_port();
    ports[i]->execute(command, [outcomes, left, i, done](const sm::Outcome& outcome) {
      (*outcomes)[i].outcome = outcome;
      if (--*left == 0) done(*outcomes);
    });
  }
}

}  // namespace weft::weftd
