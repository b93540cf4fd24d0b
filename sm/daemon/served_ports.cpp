#include "sm/daemon/served_ports.hpp"

#include <algorithm>

namespace weft::weftd {
namespace {

constexpr Duration scan_interval = 5s;
constexpr Duration scan_interval_while_waiting = 500ms;
constexpr Duration handover_timeout = 3s;

bool is_among(const std::vector<Problem>& problems, const Problem& problem) {
  return std::ranges::find(problems, problem) != problems.end();
}

}  // namespace

std::vector<ServedPort*> ServedPorts::all() const {
  std::vector<ServedPort*> ports;
  for (const Served& served : served_) {
    if (!served.closing) ports.push_back(served.port.get());
  }
  std::ranges::sort(ports, {}, &ServedPort::label);
  return ports;
}

// Another port must have had a link, and one of the same adapter if only the adapter was named.
bool ServedPorts::may_be_spare(const mad::LocalPort& port) const {
  bool is_adapter_named = false;
  for (const config::PortSelector& selector : loaded_->config.ports.serve) {
    if (!mad::PortChoice{selector.guid, selector.adapter, selector.number}.matches(port)) continue;
    if (selector.guid || selector.number) return false;
    is_adapter_named = true;
  }
  return std::ranges::any_of(served_, [&](const Served& other) {
    return (!is_adapter_named || other.port->local_port().device.adapter == port.device.adapter) &&
           other.port->has_had_link();
  });
}

void ServedPorts::open() {
  host_ = mad::list_local_ports();
  const PortSelection selection = select_ports(host_, loaded_->config.ports);
  if (!selection.unusable.empty()) throw Error{selection.unusable.front()};
  const std::vector<Problem> failures = open_missing(selection);
  if (const auto lasting = std::ranges::find_if_not(failures, is_transient);
      served_.empty() && lasting != failures.end()) {
    throw Error{*lasting};
  }
  report_unserved(selection.skipped, {});
  unserved_ = selection.missing;
  unserved_.insert(unserved_.end(), failures.begin(), failures.end());
}

void ServedPorts::start() {
  started_ = true;
  report_unserved(skipped_, std::exchange(unserved_, {}));
  for (ServedPort* sm_port : all()) sm_port->execute({sm::AdminCommand::Kind::start});
  scan_later();
}

void ServedPorts::reconfigure(LoadedConfig loaded) {
  loaded_ = std::move(loaded);
  close_ports_if(
      [this](const ServedPort& sm_port) {
        return !is_wanted(sm_port.local_port(), loaded_->config.ports);
      },
      [] {});
  if (started_) open_new_ports();
}

// The scan has a thread of its own, since an adapter's firmware can be slow to answer.
void ServedPorts::scan_later() {
  const bool waiting = served_.empty() || std::ranges::any_of(unserved_, is_transient);
  next_scan_.set(waiting ? scan_interval_while_waiting : scan_interval, [this] {
    const auto host = std::make_shared<mad::LocalHost>(host_);
    scanner_.run([host] { *host = mad::list_local_ports(*host); }, lifetime_.guard([this, host] {
      if (!started_) return;
      host_ = std::move(*host);
      close_lost_ports();
      open_new_ports();
      scan_later();
    }));
  });
}

// Older kernels do not wake the reader of a port that is gone, and a reloaded driver's port looks
// the same except that it has lost IsSM. A port counts as lost after two such scans in a row.
void ServedPorts::close_lost_ports() {
  std::vector<Guid> lost;
  for (Served& served : served_) {
    const mad::LocalPort& opened = served.port->local_port();
    const auto now = std::ranges::find_if(host_.ports, [&](const mad::LocalPort& port) {
      return port.guid == opened.guid && port.device.number == opened.device.number &&
             port.has_umad && !port.capabilities.has(Capability::sm_disabled);
    });
    const bool is_sm = now != host_.ports.end() && now->capabilities.has(Capability::is_sm);
    const bool missing = now == host_.ports.end() || (served.showed_is_sm && !is_sm);
    // A monitor's port shows IsSM only for another SM on this host.
    served.showed_is_sm = !context_.monitor && (served.showed_is_sm || is_sm);
    served.scans_missed = missing ? served.scans_missed + 1 : 0;
    if (served.scans_missed >= 2) lost.push_back(opened.guid);
  }
  for (const Guid port : lost) drop_lost_port(port);
}

void ServedPorts::drop_lost_port(Guid port) {
  served_.remove_if([&](const Served& served) {
    if (served.port->local_port().guid != port) return false;
    context_.events.report(served.port->label(), {Severity::warning,
                                                  {"port-gone", name_of(served.port->local_port()),
                                                   "has gone, as when its driver is unloaded",
                                                   "It will be served again when it is back."}});
    return true;
  });
  if (started_) scan_later();
}

void ServedPorts::open_new_ports() {
  const PortSelection selection = select_ports(host_, loaded_->config.ports);
  std::vector<Problem> unserved = open_missing(selection);
  unserved.insert(unserved.end(), selection.missing.begin(), selection.missing.end());
  unserved.insert(unserved.end(), selection.unusable.begin(), selection.unusable.end());
  report_unserved(selection.skipped, std::move(unserved));
}

std::vector<Problem> ServedPorts::open_missing(const PortSelection& selection) {
  std::vector<Problem> failures;
  const std::map<Guid, Problem> held = std::exchange(held_by_other_sm_, {});
  for (const mad::LocalPort& port : selection.ports) {
    const auto is_this = [&](const Served& some) {
      return some.port->local_port().guid == port.guid;
    };
    if (std::ranges::any_of(served_, is_this)) continue;
    // Each attempt to open a port that another SM holds would put an error in the kernel's log.
    if (held.contains(port.guid) && port.capabilities.has(Capability::is_sm)) {
      failures.push_back(held_by_other_sm_[port.guid] = held.at(port.guid));
      continue;
    }
    try {
      served_.push_back({std::make_unique<ServedPort>(
          context_, port, *loaded_, [this, guid = port.guid] { drop_lost_port(guid); },
          [this, port] { return may_be_spare(port); })});
    } catch (const Error& error) {
      failures.push_back(error.problem());
      if (error.problem().code == "port-has-sm") held_by_other_sm_[port.guid] = error.problem();
      continue;
    }
    ServedPort& sm_port = *served_.back().port;
    context_.events.report(
        sm_port.label(),
        {Severity::info,
         {"port-opened", name_of(port), fmt::format("opened; its GUID is {}", port.guid), ""}});
    if (started_) sm_port.execute({sm::AdminCommand::Kind::start});
  }
  return failures;
}

// Reports each problem once, and again only if it went away in between.
void ServedPorts::report_unserved(const std::vector<Problem>& skipped,
                                  std::vector<Problem> unserved) {
  for (Problem problem : skipped) {
    if (is_among(skipped_, problem)) continue;
    problem.fault = "is skipped: it " + problem.fault;
    if (problem.code == "port-ethernet") problem.cure.clear();
    context_.events.report({Severity::info, problem});
  }
  for (Problem problem : unserved) {
    if (is_among(unserved_, problem)) continue;
    problem.fault += ", so weftd waits";
    context_.events.report({Severity::warning, problem});
  }
  skipped_ = skipped;
  unserved_ = std::move(unserved);
}

void ServedPorts::stop(Task stopped) {
  started_ = false;
  next_scan_.cancel();
  close_ports_if(
      [](const ServedPort& sm_port) { return sm_port.manager().status().state != SmState::master; },
      [this, stopped = std::move(stopped)] {
        close_ports_if([](const ServedPort&) { return true; }, stopped);
      });
}

void ServedPorts::close_ports_if(const std::function<bool(const ServedPort&)>& chosen, Task done) {
  const auto left = std::make_shared<std::size_t>(1);
  const auto one_less = [left, done = std::move(done)] {
    if (--*left == 0) done();
  };
  for (Served& served : served_) {
    if (served.closing || !chosen(*served.port)) continue;
    ++*left;
    served.closing = true;
    // It is closed once, when its SM has stopped or the time for a handover is up.
    const auto close = lifetime_.guard([this, port = served.port.get(), one_less,
                                        closed = std::make_shared<bool>()](const auto&...) {
      if (std::exchange(*closed, true)) return;
      served_.remove_if([&](const Served& some) { return some.port.get() == port; });
      one_less();
    });
    context_.loop.at(context_.loop.now() + handover_timeout, close);
    // After --once no SA is expected, so there is no gap in service to avoid.
    served.port->execute({.kind = sm::AdminCommand::Kind::stop, .force = !context_.watches}, close);
  }
  one_less();
}

}  // namespace weft::weftd
