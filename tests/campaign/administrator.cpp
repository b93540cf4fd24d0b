#include "tests/campaign/administrator.hpp"

#include <algorithm>

#include "sm/manager/stored_parts.hpp"

namespace weft::campaign {
namespace {

bool has_code(const std::vector<Problem>& problems, std::initializer_list<std::string_view> codes) {
  return std::ranges::any_of(problems, [&](const Problem& problem) {
    return std::ranges::any_of(codes, [&](std::string_view code) { return problem.code == code; });
  });
}

bool is_stored(const sm::Outcome& outcome) {
  return !outcome.refusal && !has_code(outcome.problems, {"state-not-saved", "state-not-shared"});
}

}  // namespace

config::Access access_of(const Orders::File& file, unsigned version) {
  using config::Membership;
  config::Access access = scenario::storage_partition("");
  std::map<Guid, Level> by_guid{{Guid{0xAB00U + version}, full_member}};
  for (const auto& [port, level] : file) by_guid[port->guid] = level;
  access.partitions.back().members.clear();
  for (const auto& [guid, level] : by_guid) {
    access.partitions.back().members.push_back(
        {.guid = guid,
         .membership = level == full_member ? Membership::full : Membership::limited});
  }
  return access;
}

Administrator::Administrator(sim::Network& network, sim::Dice& dice, std::deque<scenario::Sm>& sms,
                             Orders& orders, bool edits_partitions, Hooks hooks)
    : network_{network},
      dice_{dice},
      sms_{sms},
      orders_{orders},
      ledger_{orders.ledger},
      edits_partitions_{edits_partitions},
      hooks_{std::move(hooks)},
      hosts_(sms.size()) {
  for (unsigned i = 0; i < 2; ++i) {
    members_.push_back(orders.hosts[dice.below(orders.hosts.size())]);
    if (!orders.places.empty()) places_.push_back(orders.places[dice.below(orders.places.size())]);
  }
}

void Administrator::start(scenario::Sm& sm) {
  const std::size_t index = orders_.index_of(sm.port);
  look();
  ++hosts_[index].run;
  hosts_[index].is_restarting = false;
  sm.disk = sm::decode_state(encode_state(sm.disk), "the disk");
  if (hooks_.before_start) hooks_.before_start(sm);
  note_reading(index, hosts_[index].awaits == Awaits::any_reading);
  sm.start();
}

void Administrator::look() {
  ledger_.look();
  std::erase_if(pending_, [&](const Pending& one) {
    Host& host = hosts_[one.sm];
    const bool is_decided = one.file_read && ledger_.has_shared_since(one.id);
    if (!is_decided && host.run == one.run && sms_[one.sm].is_running()) return false;
    if (is_decided && one.file_read == host.file)
      host.awaits = std::min(host.awaits, Awaits::reload);
    ledger_.abandon(one.id);
    return true;
  });
}

std::string Administrator::why_waiting() const {
  for (const Pending& one : pending_) {
    if (one.file_read) continue;
    return fmt::format("{} never answers: {}", sms_[one.sm].port.name(), one.words);
  }
  for (std::size_t sm = 0; sm < sms_.size(); ++sm) {
    if (hosts_[sm].is_restarting && sms_[sm].is_running()) {
      return sms_[sm].port.name() + " never stops";
    }
  }
  return {};
}

bool Administrator::takes_commands(std::size_t sm) const {
  return sms_[sm].is_running() && !sms_[sm].process->is_paused() && !hosts_[sm].is_restarting;
}

std::optional<std::size_t> Administrator::pick_sm(bool prefers_master) {
  std::vector<std::size_t> choices;
  for (std::size_t sm = 0; sm < sms_.size(); ++sm) {
    if (takes_commands(sm) && (!prefers_master || sms_[sm].is(SmState::master))) {
      choices.push_back(sm);
    }
  }
  if (choices.empty()) return prefers_master ? pick_sm(false) : std::nullopt;
  return choices[dice_.below(choices.size())];
}

void Administrator::begin_chore() {
  look();
  const std::uint64_t chore = dice_.below(edits_partitions_ ? 14 : 5);
  const bool is_of_host = chore == 3 || chore == 4 || chore == 13;
  const auto sm = pick_sm(!is_of_host);
  if (!sm) return;
  if (chore < 3 && !places_.empty()) return drain(*sm);
  if (chore < 4) return restart(*sm);
  if (chore == 4) return reload(*sm, edits_partitions_ && dice_.chance(0.3));
  chore < 11 ? edit_partition(*sm) : edit_and_apply(*sm);
}

sm::OutcomeHandler Administrator::command(std::size_t sm, std::string words,
                                          Ledger::Subjects subjects, Judge judge) {
  hooks_.trace(fmt::format("on {}: {}", sms_[sm].port.name(), words));
  const Ledger::Id id = ledger_.begin(sm, std::move(subjects));
  pending_.push_back({.sm = sm, .run = hosts_[sm].run, .id = id, .words = words});
  return [this, id, words = std::move(words), judge = std::move(judge)](const sm::Outcome& reply) {
    std::erase_if(pending_, [&](const Pending& one) { return one.id == id; });
    const Verdict verdict = judge(reply);
    hooks_.trace(fmt::format("{} is {}", words,
                             verdict == Verdict::done ? "acknowledged" : "not acknowledged"));
    if (reply.refusal) hooks_.trace("  " + to_string(*reply.refusal));
    if (verdict == Verdict::refused) ledger_.cancel(id);
    verdict == Verdict::done ? ledger_.acknowledge(id) : ledger_.abandon(id);
  };
}

void Administrator::drain(std::size_t sm) {
  const sim::Port& place = *places_[dice_.below(places_.size())];
  const bool is_drained = ledger_.possible(sm, Orders::drain(place)).contains(1);
  const bool undrains = dice_.chance(is_drained ? 0.7 : 0.1);
  const PortKey key{place.device->info.node_guid, PortNumber{place.number}};
  sms_[sm].manager->drain(
      {{key}, undrains}, "",
      command(sm, fmt::format("weft {} {}", undrains ? "undrain" : "drain", place.name()),
              {{Orders::drain(place), {undrains ? 0U : 1U}}}, [](const sm::Outcome& reply) {
                return is_stored(reply) ? Verdict::done : Verdict::unknown;
              }));
}

void Administrator::edit_partition(std::size_t sm) {
  using enum partitions::Order::Action;
  const PKey key = dice_.chance(0.65) ? storage_key : tenant_key;
  const bool may_exist = ledger_.possible(sm, Orders::existence(key)).contains(1);
  partitions::Order order{dice_.one_of({add, add, add, add, remove, remove, remove, erase, reset}),
                          key == storage_key ? "storage" : "tenant"};
  if (!may_exist && dice_.chance(0.9)) order.action = key == storage_key ? reset : create;
  Ledger::Subjects subjects;
  std::string words = order.name;
  if (order.action == add || order.action == remove) {
    const sim::Port& host = *members_[dice_.below(members_.size())];
    order.members = {to_string(host.guid)};
    order.limited = order.action == add && dice_.chance(0.3);
    const Level level =
        order.action == remove ? no_member : (order.limited ? limited_member : full_member);
    Ledger::Values& values = subjects[Orders::membership(key, host)] = {level};
    // A command that only repeats the file leaves the file in charge.
    if (orders_.levels_in_file(sm, key, host).contains(level)) values.insert(as_in_file);
    words += fmt::format(" {}{}", host.name(), order.limited ? " --limited" : "");
  } else {
    const bool exists = order.action == create || (order.action == reset && key == storage_key);
    subjects[Orders::existence(key)] = {exists ? 1U : 0U};
    if (order.action == create) order.settings = {"pkey=" + to_string(key)};
    for (const sim::Port* host : members_) {
      // To create a partition that exists changes nothing.
      const std::string subject = Orders::membership(key, *host);
      if (order.action == create) subjects[subject] = ledger_.possible(sm, subject);
      subjects[subject].insert(as_in_file);
    }
  }
  constexpr std::array verbs{"add", "remove", "create", "delete", "reset"};
  sms_[sm].manager->edit_partition(
      order, "",
      command(sm, fmt::format("weft partitions {} {}", verbs.at(raw(order.action)), words),
              std::move(subjects), [](const sm::Outcome& reply) {
                if (reply.refusal && reply.refusal->code != "partition-not-written") {
                  return Verdict::refused;
                }
                return is_stored(reply) ? Verdict::done : Verdict::unknown;
              }));
}

unsigned Administrator::new_file() {
  Orders::File file;
  for (const sim::Port* host : orders_.hosts) {
    if (dice_.chance(0.5)) file[host] = dice_.one_of({full_member, full_member, limited_member});
  }
  orders_.files.push_back(std::move(file));
  return static_cast<unsigned>(orders_.files.size() - 1);
}

void Administrator::put_file(std::size_t sm, unsigned file, bool has_copies) {
  hooks_.trace(fmt::format("{} gets version {} of the file", sms_[sm].port.name(), file));
  hosts_[sm].file = file;
  hosts_[sm].awaits = Awaits::any_reading;
  hosts_[sm].has_copies = has_copies;
  sms_[sm].config.access = access_of(orders_.files[file], file);
}

void Administrator::edit_and_apply(std::size_t sm) {
  const unsigned file = new_file();
  const bool is_for_all = dice_.chance(0.25);
  for (std::size_t other = 0; other < sms_.size(); ++other) {
    if (other == sm || is_for_all) put_file(other, file, is_for_all);
  }
  dice_.chance(0.75) ? reload(sm, dice_.chance(0.15)) : restart(sm);
}

void Administrator::note_reading(std::size_t sm, bool may_take_effect) {
  const Host& host = hosts_[sm];
  Ledger::Subjects subjects;
  if (may_take_effect) subjects[Orders::policy()] = {host.file};
  pending_.push_back({sm, host.run, ledger_.begin(sm, std::move(subjects)), host.file});
}

void Administrator::reload(std::size_t sm, bool force) {
  Host& host = hosts_[sm];
  const bool is_lone_standby = sms_[sm].is(SmState::standby) && ledger_.is_in_touch(sm) &&
                               !host.has_copies &&
                               std::ranges::count(pending_, sm, &Pending::sm) == 0;
  const bool may_take_effect = force || (host.awaits != Awaits::nothing && !is_lone_standby);
  note_reading(sm, may_take_effect);
  Ledger::Subjects subjects;
  if (may_take_effect) subjects[Orders::policy()] = {host.file};
  const auto judge = [=, &host, file = host.file](const sm::Outcome& reply) {
    if (!is_stored(reply) || has_code(reply.problems, {"policy-superseded"}) ||
        has_code(reply.changes, {"policy-differs"}) || file != host.file) {
      return Verdict::unknown;
    }
    if (may_take_effect) host.awaits = Awaits::nothing;
    return Verdict::done;
  };
  const bool is_master = sms_[sm].is(SmState::master);
  const auto done = command(sm, force ? "weft reload --force" : "weft reload", subjects, judge);
  sms_[sm].manager->reload(
      std::make_shared<const config::Config>(sms_[sm].config),
      [=, this](const sm::Outcome& reply) {
        done(reply);
        // The master has decided on its own file, whose reading is then no further change.
        if (!is_master || judge(reply) != Verdict::done) return;
        std::erase_if(pending_, [&](const Pending& one) {
          const bool is_over = one.sm == sm && one.file_read == hosts_[sm].file;
          if (is_over) ledger_.cancel(one.id);
          return is_over;
        });
      },
      force);
}

// As systemd does it, which waits for the daemon to hand over and to write its state.
void Administrator::restart(std::size_t index) {
  scenario::Sm& sm = sms_[index];
  hooks_.trace(fmt::format("the SM on {} is restarted", sm.port.name()));
  hosts_[index].is_restarting = true;
  const auto unless_started = [this, index, run = hosts_[index].run](Task task) {
    return [=, this] {
      if (hosts_[index].run == run) task();
    };
  };
  const auto start_again = unless_started([this, &sm, index] {
    hosts_[index].is_restarting = false;
    if (sm.port.device->powered) start(sm);
  });
  const auto end = unless_started([this, &sm, start_again] {
    if (sm.is_running()) sm.sync();
    sm.kill();
    network_.clock.after(dice_.up_to(dice_.one_of<Duration>({50ms, 2s})), start_again);
  });
  sm.manager->stop([this, end] { network_.clock.after({}, end); });
}

bool Administrator::wait_until(const std::function<bool()>& holds) {
  return network_.run_until(holds, 30s, 100ms);
}

void Administrator::roll_out_edit() {
  if (!edits_partitions_) return begin_chore();
  const auto is_at_rest = [this] { return pending_.empty() && ledger_.are_all_in_touch(); };
  const auto master = wait_until(is_at_rest) ? pick_sm(true) : std::nullopt;
  if (!master) return;
  std::vector<std::size_t> turns{*master};
  const bool is_for_all = dice_.chance(0.7);
  for (std::size_t sm = 0; sm < sms_.size() && is_for_all; ++sm) {
    if (sm == *master) continue;
    turns.push_back(sm);
    std::swap(turns.back(), turns[dice_.below(turns.size())]);
  }
  const unsigned file = new_file();
  for (const std::size_t sm : turns) put_file(sm, file, is_for_all);
  for (const std::size_t sm : turns) {
    is_for_all&& dice_.chance(0.3) ? reload(sm, false) : restart(sm);
    wait_until([&] { return why_waiting().empty() && takes_commands(sm); });
    network_.run_for(dice_.up_to(2s));
  }
  if (!wait_until(is_at_rest)) return;
  hooks_.trace(fmt::format("version {} has been rolled out", file));
  ledger_.declare({{Orders::policy(), {file}}});
  for (const std::size_t sm : turns) hosts_[sm].awaits = Awaits::nothing;
}

}  // namespace weft::campaign
