#include "sm/manager/manager.hpp"

#include <algorithm>

#include "base/lifetime.hpp"
#include "fabric/names.hpp"
#include "sm/manager/adaptive_routing_check.hpp"
#include "sm/manager/command_relay.hpp"
#include "sm/manager/drain_queue.hpp"
#include "sm/manager/election_status.hpp"
#include "sm/manager/lease_keeper.hpp"
#include "sm/manager/light_sweep.hpp"
#include "sm/manager/link_speeds.hpp"
#include "sm/manager/monitor_role.hpp"
#include "sm/manager/partition_commands.hpp"
#include "sm/manager/poll_timer.hpp"
#include "sm/manager/reload_reporter.hpp"
#include "sm/manager/standby_monitor.hpp"
#include "sm/manager/state_manager.hpp"
#include "sm/manager/state_sharing.hpp"
#include "sm/manager/trap_handler.hpp"

namespace weft::sm {

// Lets a Set through only while this SM is sure to be the only master, whatever the rest of the
// code believes. The window holds such a Set back, and does not count it against the device.
class WriteGate : public mad::Transport {
 public:
  WriteGate(mad::Transport& wire, std::function<bool()> is_open)
      : wire_{wire}, is_open_{std::move(is_open)} {}

  std::error_code send(const mad::Address& to, mad::Bytes message, Duration patience) override {
    const auto header = mad::decode_header(message);
    const bool writes = header && header->is_smp() && header->method == mad::Method::set &&
                        header->attribute != raw(mad::Attribute::sm_info);
    if (writes && !is_open_()) return std::make_error_code(std::errc::operation_in_progress);
    return wire_.send(to, message, patience);
  }

 private:
  mad::Transport& wire_;
  std::function<bool()> is_open_;
};

// The parts that exist only while this SM is the master.
struct MasterRole {
  MasterRole(SmContext& context, ElectionDriver& election, std::shared_ptr<CopiedView> copied)
      : state_manager{context, election, std::move(copied)},
        light_sweep{context, std::bind_front(&MasterRole::suspect, this),
                    std::bind_front(&StateManager::audit_pkeys, &state_manager)},
        traps{context, state_manager, light_sweep, election.remote_sms()},
        link_speeds{context, std::bind_front(&StateManager::is_writing, &state_manager)},
        adaptive_routing{context},
        leases{context} {}

  // These checks can wait until the subnet is up.
  void on_poll_tick() {
    if (!state_manager.snapshot() || state_manager.is_writing()) return;
    link_speeds.check();
    adaptive_routing.check();
    leases.on_poll_tick();
  }

  void suspect(const discovery::Suspects& suspects) {
    state_manager.request({suspects}, link_change_delay);
  }

  StateManager state_manager;
  LightSweep light_sweep;
  TrapHandler traps;
  LinkSpeedManager link_speeds;
  AdaptiveRoutingCheck adaptive_routing;
  LeaseKeeper leases;
};

// Starts and ends the master's and the standby's parts as the election changes state.
class Manager::Parts {
 public:
  Parts(mad::Transport& transport, Executor& executor, Hooks hooks, ConfigPointer config,
        StoredState stored)
      : gate{transport, [this] { return election.may_write() && !poll_timer.is_overdue(); }},
        context{gate, executor, std::move(hooks), std::move(config), std::move(stored)},
        election{context,
                 {.on_master = [this](bool fresh) { on_master(fresh); },
                  .on_not_master = [this] { on_not_master(); },
                  .on_must_look = [this] { master->state_manager.look_for_master(); },
                  .on_sweep = [this] { return was_checked_ = views.lend_topology(); },
                  .on_stamp = [this](Guid port, const auto& stamp) { views.on_stamp(port, stamp); },
                  .is_copying = [this] { return views.is_catching_up(); }}},
        views{context, election,
              [this] {
                if (standby) standby->on_new_view();
              }},
        sharing{context,
                election,
                {.on_change = [this] { master->state_manager.request({}); },
                 .on_master_shares_nothing =
                     [this] {
                       if (standby) standby->sweep_soon();
                     }}},
        poll_timer{context,
                   {.on_pause = [this](Duration pause) { on_pause(pause); },
                    .on_poll_tick =
                        [this] {
                          election.on_poll_tick();
                          sharing.on_poll_tick();
                          views.follow_master();
                          if (master && election.may_write()) master->on_poll_tick();
                          if (master && master->state_manager.snapshot())
                            partition_commands.on_poll_tick();
                        },
                    .on_local_port = [this](auto change) { on_local_port(change); }}},
        refuse_waiters_{executor} {}

  void request_round(SweepRequest sweep, OutcomeHandler done) {
    if (!master) return done({.refusal = why_not_master(context, election)});
    master->state_manager.retry_all();
    sweep.waiters = {after_link_speeds(std::move(done))};
    master->state_manager.request(sweep);
  }

  // `weftd --once` and a reload end only when the link speeds have been set too.
  OutcomeHandler after_link_speeds(OutcomeHandler done) {
    return [this, done = std::move(done)](const Outcome& outcome) {
      master && !outcome.refusal ? master->link_speeds.follow(outcome, done) : done(outcome);
    };
  }

  // Nothing if this is a master that has programmed its subnet.
  [[nodiscard]] std::optional<Problem> why_not_serving() const {
    if (!master) return why_not_master(context, election);
    if (master->state_manager.snapshot()) return std::nullopt;
    return Problem{"not-ready", context.local_name(), "has no subnet that is up yet", "Try again."};
  }

  StateManager* state_manager() { return master ? &master->state_manager : nullptr; }
  void await_new_master(Time asked, const OutcomeHandler& done);
  void on_polled_as_master(Guid by);
  void on_smp(const mad::Packet& packet, const mad::Header& header);

  WriteGate gate;
  SmContext context;
  ElectionDriver election;
  ViewReceiver views;
  StateSharing sharing;
  PollTimer poll_timer;
  PartitionCommands partition_commands{
      context,
      {.snapshot = [this] { return master ? master->state_manager.snapshot() : nullptr; },
       .run_round = [this](OutcomeHandler done) { request_round({}, std::move(done)); }}};
  std::optional<MasterRole> master;
  std::optional<StandbyMonitor> standby;
  std::optional<MonitorRole> monitor;
  CommandRelay relay{context, election.remote_sms()};
  DrainQueue drains{context,
                    {.master = [this] { return state_manager(); },
                     .why_not_master = [this] { return why_not_master(context, election); }}};
  ReloadReporter reloads{context, election, [this] { return state_manager(); },
                         std::bind_front(&Parts::await_new_master, this)};
  std::vector<OutcomeHandler> waiters;  // handed to the next MasterRole, or refused

 private:
  void end_roles();
  void on_master(bool sweep_is_fresh);
  void on_not_master();
  void on_pause(Duration pause);
  void on_local_port(PollTimer::LocalChange change);

  Alarm refuse_waiters_;
  Time next_search_for_sm_{};
  bool reported_link_down_{};
  bool was_checked_{};  // the election's last sweep went by the copy of the view
  Lifetime lifetime_;
};

void Manager::Parts::end_roles() {
  if (master) {
    for (OutcomeHandler& waiter : master->state_manager.take_waiters())
      waiters.push_back(std::move(waiter));
    for (OutcomeHandler& waiter : master->link_speeds.take_waiters())
      waiters.push_back(after_link_speeds(std::move(waiter)));
  }
  master.reset();
  standby.reset();
}

void Manager::Parts::on_master(bool sweep_is_fresh) {
  end_roles();
  reported_link_down_ = false;
  refuse_waiters_.cancel();
  sharing.on_master();
  const bool is_known = sweep_is_fresh && (!was_checked_ || views.whole_view() != nullptr);
  const bool checks = !is_known && views.lend_topology();
  master.emplace(context, election, views.take());
  master->state_manager.request(
      {.suspects = {.everything = !is_known && !checks, .flagged_switches = true, .check = checks},
       .waiters = std::exchange(waiters, {})});
  reloads.on_master();
}

void Manager::Parts::on_not_master() {
  end_roles();
  sharing.on_not_master();
  if (election.is_sweeping()) return;
  if (election.state() == SmState::standby) standby.emplace(context, election, views);
  views.follow_master();
  const bool link_is_down = !context.link_is_up() && election.state() == SmState::discovering;
  if (link_is_down && !reported_link_down_) {
    context.report(Severity::warning, why_not_master(context, election));
  }
  reported_link_down_ = link_is_down;
  // This is deferred, since a waiter may stop the manager while the election is on the stack.
  refuse_waiters_.set({}, [this] {
    const Outcome outcome{.refusal = why_not_master(context, election)};
    for (const OutcomeHandler& waiter : std::exchange(waiters, {})) waiter(outcome);
  });
}

// A handover ends only when `weft status` can say whether the new master works.
void Manager::Parts::await_new_master(Time asked, const OutcomeHandler& done) {
  constexpr Duration longest_wait = 10s;
  constexpr Duration between_checks = 20ms;
  const Duration took = context.now() - asked;
  if (!standby || standby->health() != Health::starting || took >= longest_wait) {
    return done({.took = took, .new_master = known_master(context, election)});
  }
  context.executor.at(context.now() + between_checks,
                      lifetime_.guard([this, asked, done] { await_new_master(asked, done); }));
}

void Manager::Parts::on_pause(Duration pause) {
  sharing.on_pause(pause);
  views.doubt();
  election.on_pause(pause);
  if (master) master->state_manager.on_pause(pause);
}

void Manager::Parts::on_local_port(PollTimer::LocalChange change) {
  if (change.link) views.doubt();
  election.on_local_port(change.addresses);
  if (master) {
    // A handover may come before the first sweep has ended. The master's own is then under way.
    if (context.local_port() == nullptr) return;
    // The sweeps are limited, or an SM that ignores us would keep us sweeping without a break.
    const bool search = change.addresses && context.now() >= next_search_for_sm_;
    if (search) next_search_for_sm_ = context.now() + 2s;
    if (search || change.link) {
      const Fabric& fabric = *context.fabric();
      master->suspect({.everything = search, .cables = {fabric.key(fabric.origin())}});
    }
  } else if (standby && !change.link) {
    if (change.addresses || change.state) standby->sweep_soon(100ms);
  } else if (change.link && !election.is_sweeping() && election.state() != SmState::not_active) {
    election.rediscover();
  }
}

// A Weft SM gives its port in its polls. It may be a standby whose start went unnoticed.
void Manager::Parts::on_polled_as_master(Guid by) {
  RemoteSms& sms = election.remote_sms();
  const RemoteSm* known = find_sm(sms.all(), by);
  if (known == nullptr) master->light_sweep.look_for_sm(by);
  if (known != nullptr && known->contact == RemoteSm::Contact::gone) sms.poll(by);
  // Or it may be a master that was hidden from the last sweep.
  if (sms.all().empty()) master->state_manager.on_poll_by_hidden_sm();
}

void Manager::Parts::on_smp(const mad::Packet& packet, const mad::Header& header) {
  const bool is_request = header.method == mad::Method::get || header.method == mad::Method::set;
  if (header.method == mad::Method::trap && master) {
    master->traps.on_trap(packet);
  } else if (header.method == mad::Method::trap) {
    on_trap_while_not_master(context, packet);
  } else if (is_request && header.attribute == raw(mad::Attribute::sm_info)) {
    election.on_sm_info(packet, header);
    if (master) on_polled_as_master(mad::decode_sm_info(mad::smp_data(packet.bytes)).port);
  } else if (is_request) {
    gate.send(packet.from, mad::smp_response(packet.bytes, mad::status::bad_attribute, {}), {});
  }
}

Manager::Manager(mad::Transport& transport, Executor& executor, Hooks hooks, ConfigPointer config,
                 StoredState stored)
    : parts_{std::make_unique<Parts>(transport, executor, std::move(hooks), std::move(config),
                                     std::move(stored))} {}

Manager::~Manager() = default;

void Manager::start(OutcomeHandler settled) {
  parts_->waiters.push_back(
      parts_->after_link_speeds(settled ? std::move(settled) : [](const Outcome&) {}));
  parts_->sharing.start();
  parts_->poll_timer.start();
  parts_->election.rediscover();
}

void Manager::monitor(OutcomeHandler swept) {
  parts_->monitor.emplace(parts_->context).sweep(std::move(swept));
}

void Manager::stop(Task stopped, bool at_once) {
  if (parts_->monitor) return stopped();
  if (parts_->master) parts_->master->leases.store();
  const auto stop_election = [this, stopped = std::move(stopped)] {
    parts_->election.stop();
    stopped();
  };
  const bool is_alone = at_once && parts_->election.remote_sms().all().empty();
  if (!parts_->election.may_write() || is_alone) return stop_election();
  parts_->sharing.on_stopping();
  parts_->election.hand_over(std::nullopt, [this, stop_election](const Outcome& outcome) {
    outcome.refusal ? stop_election() : parts_->sharing.flush(stop_election);
  });
}

void Manager::on_packet(const mad::Packet& packet) {
  parts_->poll_timer.catch_up();
  if (parts_->context.window.on_packet(packet)) return;
  const auto header = mad::decode_header(packet.bytes);
  if (!header) return;
  if (header->is_smp()) {
    if (packet.bytes.size() >= mad::mad_size) parts_->on_smp(packet, *header);
  } else if (header->management_class == mad::Class::weft) {
    parts_->context.peers.on_request(packet, *header);
  } else if (header->management_class == mad::Class::administration && parts_->master) {
    if (sa::Server* sa = parts_->master->state_manager.sa_server()) sa->on_request(packet);
  }
}

void Manager::on_stored(std::uint64_t count, const std::optional<Problem>& failure) {
  parts_->context.on_stored(count, failure);
}

void Manager::sweep(bool rebalance, OutcomeHandler done) {
  if (parts_->monitor) return parts_->monitor->sweep(std::move(done));
  if (parts_->standby) parts_->standby->sweep_soon();
  parts_->request_round({.suspects = {.everything = true}, .rebalance = rebalance},
                        std::move(done));
}

void Manager::reload(ConfigPointer config, OutcomeHandler done, bool force) {
  done = parts_->reloads.with_mastership(config, std::move(done));
  parts_->context.configure(std::move(config));
  done = parts_->sharing.on_reload(force, std::move(done));
  if (parts_->monitor) return parts_->monitor->sweep(std::move(done));
  parts_->election.on_reload();
  if (parts_->standby) parts_->standby->sweep_soon();
  if (!parts_->master) return done({});
  parts_->request_round({.suspects = {.everything = parts_->context.take_renaming()}},
                        std::move(done));
}

void Manager::preview(const ConfigPointer& config, OutcomeHandler done, bool force) {
  parts_->reloads.preview(config, std::move(done), force);
}

void Manager::report_last_change(OutcomeHandler done) {
  parts_->reloads.report_last_change(std::move(done));
}

void Manager::hand_over(std::optional<Guid> to, OutcomeHandler done) {
  parts_->election.hand_over(
      to, [this, asked = parts_->context.now(), done = std::move(done)](const Outcome& outcome) {
        outcome.refusal ? done(outcome) : parts_->await_new_master(asked, done);
      });
}

void Manager::stand_aside(bool aside) { parts_->election.stand_aside(aside); }

void Manager::drain(DrainOrder order, std::string asker, OutcomeHandler done) {
  parts_->drains.add(std::move(order), std::move(asker), std::move(done));
}

void Manager::note_request(std::string_view what, const std::string& asker) {
  if (asker.empty() || !parts_->master) return;
  parts_->context.report(Severity::info, {"requested", asker, fmt::format("asked for {}", what)});
}

void Manager::expect_priorities(std::map<Guid, std::uint8_t> priorities) {
  parts_->reloads.expect_priorities(std::move(priorities));
}

void Manager::pass_on(Guid to, std::string command, OutcomeHandler done) {
  parts_->relay.pass_on(to, std::move(command), std::move(done));
}

void Manager::answer(std::uint64_t ticket, std::string reply) {
  parts_->relay.answer(ticket, std::move(reply));
}

void Manager::edit_partition(const partitions::Order& order, const std::string& asker,
                             OutcomeHandler done) {
  if (auto refusal = parts_->why_not_serving()) return done({.refusal = std::move(refusal)});
  if (withholds_partitions()) {
    return done(
        {.refusal = Problem{
             "partitions-withheld", "the partitions",
             "are kept as the last master left them, and so cannot be edited",
             "See the difference with `weft reload --dry-run`, and apply it with `weft reload`."}});
  }
  parts_->partition_commands.carry_out(order, asker, std::move(done));
}

void Manager::forget_leases(const std::vector<std::string>& words, bool dry_run,
                            const std::string& asker, OutcomeHandler done) {
  if (auto refusal = parts_->why_not_serving()) return done({.refusal = std::move(refusal)});
  const Outcome outcome = parts_->master->leases.forget(words, dry_run, asker);
  if (dry_run || outcome.refusal) return done(outcome);
  parts_->context.when_stored(
      [outcome, done = std::move(done)](const std::optional<Problem>& failure) {
        Outcome whole = outcome;
        if (failure) whole.problems.push_back(*failure);
        done(whole);
      });
}

void Manager::set_clock(std::uint64_t seconds) { parts_->context.set_clock(seconds); }

std::vector<LeaseState> Manager::leases() const {
  return parts_->master ? parts_->master->leases.leases() : std::vector<LeaseState>{};
}

const config::PartitionEdits& Manager::partition_edits() const {
  return parts_->context.stored().partition_edits;
}

const config::Access& Manager::unedited_access() const {
  return parts_->context.unedited_config()->access;
}

bool Manager::withholds_partitions() const {
  return snapshot() && parts_->master->state_manager.plan()->partitions_withheld;
}

void Manager::tell_neighbour(Guid port, const std::string& message, OutcomeHandler done) {
  constexpr Duration patience = 3s;
  parts_->context.peers.call(
      port, Topic::cluster, message,
      [done = std::move(done)](const PeerReply& reply) { done({.unsent = reply.failure}); },
      patience);
}

std::shared_ptr<const Fabric> Manager::fabric() const { return parts_->context.fabric(); }

void Manager::on_bad_link(const BadLink& link) {
  if (parts_->master && note_bad_link(parts_->context, link)) {
    parts_->master->state_manager.request({});
  }
}

void Manager::store_watched(const std::string& memory) {
  if (parts_->master) parts_->context.store(&StoredState::watched, watch::decode_memory(memory));
}

const watch::Memory& Manager::watched() const { return parts_->context.stored().watched; }

bool Manager::follows_master() const {
  return parts_->standby && parts_->sharing.master_may_share();
}

std::optional<Problem> Manager::refusal_as_monitor() const {
  return parts_->monitor ? std::optional{parts_->monitor->refusal()} : std::nullopt;
}

bool Manager::is_busy() const {
  return parts_->master && parts_->master->state_manager.is_in_round();
}

Status Manager::status() const {
  const SmContext& context = parts_->context;
  Status status;
  static_cast<SweepCounters&>(status) = context.activity;
  status.state = parts_->election.state();
  status.fabric = context.fabric();
  status.packets = context.window.counters();
  if (const Port* port = context.local_port()) status.prefix = port->info.settings.prefix;
  if (parts_->monitor) {
    parts_->monitor->describe(status);
    return status;
  }
  status.problems = context.flapping_links.problems(context.now());
  describe_election(context, parts_->election, status);

  const auto add = [&](const std::vector<Problem>& more) {
    status.problems.insert(status.problems.end(), more.begin(), more.end());
  };
  if (parts_->master) {
    add(parts_->master->state_manager.problems());
    add(parts_->master->link_speeds.problems());
    add(parts_->master->adaptive_routing.problems());
    if (const plan::Plan* plan = parts_->master->state_manager.plan()) {
      status.engine_refusal = plan->unicast->engine_refusal;
    }
    status.health = parts_->master->state_manager.health();
    if (status.health == Health::up && !status.problems.empty()) status.health = Health::degraded;
  } else if (parts_->standby) {
    add(parts_->standby->problems());
    status.health = parts_->standby->health();
  } else if (status.state == SmState::not_active) {
    status.health = Health::degraded;
  } else if (context.link_is_up() || parts_->election.is_sweeping()) {
    status.health = Health::starting;
  } else {
    add({local_link_down(*status.fabric)});
    status.health = Health::waiting;
  }
  status.config = context.unedited_config();
  for (const Problem& problem : status.problems) {
    if (problem.code == "partitions-differ" || problem.code == "sm-key-differs") {
      status.differences.push_back(problem);
    }
  }
  // These leave the health as it is, since the subnet works.
  for (const Problem& difference : parts_->sharing.differences()) {
    const auto is_same = [&](const Problem& other) {
      return difference.code == "partitions-differ" && other.code == difference.code &&
             other.ports == difference.ports;
    };
    if (std::ranges::any_of(status.differences, is_same)) continue;
    status.differences.push_back(difference);
    status.problems.push_back(difference);
  }
  return status;
}

void Manager::share_event(const Finding& event, std::optional<bool> cleared) {
  parts_->sharing.share_event(event, cleared);
}

std::shared_ptr<const sa::Snapshot> Manager::snapshot() const {
  return parts_->master ? parts_->master->state_manager.snapshot() : nullptr;
}

const sa::Server* Manager::sa_server() const {
  return snapshot() ? parts_->master->state_manager.sa_server() : nullptr;
}

}  // namespace weft::sm
