#include "sm/daemon/daemon.hpp"

#include <csignal>

#include "base/text.hpp"
#include "control/node_names.hpp"
#include "control/request_kinds.hpp"
#include "sm/daemon/askers.hpp"
#include "sm/daemon/subnet_reports.hpp"

namespace weft::weftd {
namespace {

constexpr unsigned most_reloads_queued = 8;

std::string refusal_line(Code code, std::string fault) {
  return encode(control::Reply{.error = Problem{code, "weftd", std::move(fault), ""}});
}

// These settings are read only at start-up.
std::vector<Problem> changes_needing_restart(const config::Daemon& old, const config::Daemon& now) {
  std::vector<Problem> notes;
  const auto compare = [&](const char* key, std::string config::Daemon::* setting) {
    if (old.*setting == now.*setting) return;
    notes.push_back(
        {"needs-restart", key, "takes effect only when weftd starts", "Restart weftd."});
  };
  compare("daemon.state_directory", &config::Daemon::state_directory);
  compare("daemon.socket", &config::Daemon::socket);
  compare("daemon.socket_group", &config::Daemon::socket_group);
  compare("daemon.socket_read_group", &config::Daemon::socket_read_group);
  compare("daemon.metrics_listen", &config::Daemon::metrics_listen);
  if (old.monitor != now.monitor) {
    notes.push_back({"needs-restart", "daemon.monitor", "takes effect only when weftd starts",
                     "Restart weftd."});
  }
  return notes;
}

std::vector<ServedPort*> ports_kept(const ServedPorts& ports, const config::Ports& wanted) {
  std::vector<ServedPort*> kept = ports.all();
  std::erase_if(kept, [&](const ServedPort* one) { return !is_wanted(one->local_port(), wanted); });
  return kept;
}

std::vector<Problem> changes_of_ports(const ServedPorts& ports, const config::Ports& wanted,
                                      bool is_dry_run) {
  std::vector<Problem> changes;
  for (const ServedPort* served : ports.all()) {
    if (is_wanted(served->local_port(), wanted)) continue;
    std::string fault = is_dry_run ? "would no longer be served" : "is no longer served";
    if (const sm::Status status = served->manager().status(); status.state == SmState::master) {
      fault += std::ranges::count(status.managers, SmState::standby, &KnownSm::state) > 0
                   ? ", which hands its subnet over to a standby"
                   : ", which leaves its subnet with no subnet manager";
    }
    changes.push_back({"port-closed", name_of(served->local_port()), std::move(fault)});
  }
  for (const mad::LocalPort& port : select_ports(ports.host(), wanted).ports) {
    if (is_wanted(port, ports.loaded()->config.ports)) continue;
    changes.push_back({"port-opened", name_of(port),
                       is_dry_run ? "would be served, and join its subnet's election"
                                  : "is now served, and joins its subnet's election"});
  }
  return changes;
}

sm::AdminCommand config_command(sm::AdminCommand::Kind kind, const std::vector<ServedPort*>& ports,
                                const LoadedConfig& loaded, bool force) {
  sm::AdminCommand command{.kind = kind, .config = {loaded, &loaded->config}, .force = force};
  for (const ServedPort* served : ports) {
    command.local_priorities[served->local_port().guid] =
        served->config_for_port(loaded->config)->election.priority;
  }
  return command;
}

}  // namespace

Daemon::Daemon(const DaemonContext& context, Log& log, SystemdNotifier& systemd,
               HistoryKeeper& history, config::Sources sources, LoadedConfig loaded)
    : loop_{context.loop},
      events_{context.events},
      log_{log},
      systemd_{systemd},
      history_{history},
      sources_{std::move(sources)},
      ports_{with_own_hooks(context), std::move(loaded)},
      at_start_{ports_.loaded()->config.daemon} {
  loop_.on_signals({SIGTERM, SIGINT, SIGHUP, SIGUSR1}, [this](int signal) { on_signal(signal); });
  // The sockets come first, so that weftd has not yet set IsSM on any port if they fail.
  open_control_socket();
  if (!at_start_.metrics_listen.empty()) {
    exporter_.emplace(loop_, ports_, listen_on_tcp(at_start_.metrics_listen));
  }
  ports_.open();
  cluster_.emplace(context, ports_);
  ports_.start();
  if (systemd_.is_listening()) show_status();
  systemd_.ready();
}

void Daemon::open_control_socket() {
  try {
    socket_.emplace(at_start_.socket, at_start_.socket_group, at_start_.socket_read_group);
  } catch (const Error& error) {
    if (ports_.loaded()->origins.contains("daemon.socket")) throw;
    Problem problem = error.problem();
    problem.cure = "The subnet is not affected, but `weft status` will not work. " + problem.cure;
    return events_.report({Severity::warning, problem});
  }
  history_.link_beside(socket_->path());
  log_.debug("listening at " + socket_->path());
  const RequestLimits limits{
      .request_end = "\n",
      .max_request_bytes = control::max_request_bytes,
      .max_clients = 64,
      .max_followers = 128,
      .too_long = refusal_line("bad-message", "takes no request of over 256 KiB"),
      .too_many = refusal_line("busy", "has too many clients")};
  const auto handler = [this](bool may_act) {
    return [this, may_act](const std::string& line, const ClientPointer& client) {
      on_request(line, client, may_act);
    };
  };
  control_.emplace(loop_, socket_->take_listener(), limits, handler(true));
  if (Descriptor readers = socket_->take_readers_listener()) {
    control_for_readers_.emplace(loop_, std::move(readers), limits, handler(false));
  }
}

DaemonContext Daemon::with_own_hooks(DaemonContext context) {
  context.on_passed_command = [this](Guid port, const sm::PassedCommand& passed) {
    passing_.take(port, passed);
  };
  context.on_sample = [this](const std::string& subnet, const discovery::SamplePointer& sample,
                             const std::vector<Problem>& raised) {
    history_.add(subnet, sample, raised);
    if (exporter_) exporter_->take_sample(subnet, sample);
  };
  return context;
}

void Daemon::on_signal(int signal) {
  if (signal == SIGUSR1) return reopen_log();
  if (signal != SIGHUP) return stop();
  // As in OpenSM, this also sweeps.
  reload({}, [this](const control::Reply&) {
    for (ServedPort* served : ports_.all()) served->execute({sm::AdminCommand::Kind::sweep});
  });
}

void Daemon::on_request(const std::string& line, const ClientPointer& client, bool may_act) {
  const ReplyHandler reply = [client](control::Reply answer) {
    answer.version = WEFT_VERSION;
    client->send(encode(answer));
  };
  try {
    control::Request request = control::decode_request(line);
    log_.debug("request " + printable(trimmed(line)));
    request.asker.reset();  // only the kernel's word counts
    const bool acts = control::traits_of(request).effect != control::Effect::reads;
    if (acts && !may_act) {
      throw Error{{"read-only", request.command, "is not open to daemon.socket_read_group",
                   "Run it as root, or as a member of daemon.socket_group."}};
    }
    if (request.command == "events" && !request.dry_run) return events_.answer(request, client);
    if (request.command == "names" && !request.dry_run) return tell_names(client);
    if ((request.command == "cluster" || request.command == "forget") && !request.dry_run) {
      return cluster_->answer(request, client);
    }
    const auto user = acts ? client->user() : std::nullopt;
    if (!user) return route(request, reply);
    const auto name = std::make_shared<std::string>();
    user_lookups_.run([name, user] { *name = user_name(*user); },
                      [this, name, request, reply]() mutable {
                        request.asker = {*name, own_host_name(ports_)};
                        route(request, reply);
                      });
  } catch (const Error& error) {
    reply({.error = error.problem()});
  }
}

// A map may be large, and so is not written on the loop.
void Daemon::tell_names(const ClientPointer& client) {
  std::vector<sm::ConfigPointer> configs;
  for (const ServedPort* served : ports_.all()) {
    if (auto in_force = served->manager().status().config) configs.push_back(std::move(in_force));
  }
  if (configs.empty()) configs.emplace_back(ports_.loaded(), &ports_.loaded()->config);
  const auto line = std::make_shared<std::string>();
  name_writer_.run(
      [configs, line] {
        NameMap names;
        for (const auto& one : configs) {
          names.insert(one->subnet.node_names.begin(), one->subnet.node_names.end());
        }
        *line = control::encode_names(names, WEFT_VERSION);
      },
      [client, line] { client->send(line); });
}

void Daemon::route(const control::Request& request, const ReplyHandler& reply) {
  try {
    passing_.route(request, reply);
  } catch (const Error& error) {
    reply({.error = error.problem()});
  }
}

void Daemon::carry_out(const control::Request& request, const ReplyHandler& reply) {
  try {
    if (request.dry_run && !control::traits_of(request).has_dry_run) {
      throw Error{{"bad-message", request.command, "has no dry run, and was not carried out", ""}};
    }
    if (request.command == "status") return answer_status(ports_, request, reply);
    if (request.command != "reload") return answer_request(ports_, request, reply);
    chosen_ports(ports_, request);  // refuses a port that is another daemon's
    reload(request, reply);
  } catch (const Error& error) {
    reply({.error = error.problem()});
  }
}

void Daemon::reload(const control::Request& request, const ReplyHandler& reply) {
  if (stopping_ || reloads_queued_ >= most_reloads_queued) {
    return reply({.error = Problem{"busy", "weftd", "cannot reload just now", "Try again."}});
  }
  struct Load {
    LoadedConfig loaded;
    Problem error;
  };
  const auto load = std::make_shared<Load>();
  const auto read = [load, sources = sources_] {
    try {
      load->loaded = std::make_shared<const config::Loaded>(config::load(sources));
    } catch (const Error& error) {
      load->error = error.problem();
    }
  };
  ++reloads_queued_;
  if (!request.dry_run) systemd_.reloading();
  loader_.run(read, [this, load, request, reply] {
    --reloads_queued_;
    if (!request.dry_run && !stopping_) systemd_.ready();
    if (!load->loaded) {
      load->error.cure += load->error.cure.empty() ? "" : " ";
      load->error.cure += "The running config stays.";
      if (!request.dry_run) events_.report({Severity::error, load->error});
      return reply({.error = load->error});
    }
    std::vector<Problem> notes = changes_needing_restart(at_start_, load->loaded->config.daemon);
    for (const Finding& note : load->loaded->notes) notes.push_back(note.what);
    for (Problem& change : changes_of_ports(ports_, load->loaded->config.ports, request.dry_run)) {
      const bool is_logged = !request.dry_run && change.code == "port-closed";
      if (is_logged) events_.report({Severity::info, change});
      notes.push_back(std::move(change));
    }
    const config::Qos& qos = load->loaded->config.qos;
    if (qos.policy != ports_.loaded()->config.qos.policy) {
      notes.push_back({"qos-policy-changed", qos.policy ? qos.policy_file : "the QoS policy",
                       qos.policy ? "has new rules for the SLs of paths" : "is no longer applied",
                       "Hosts keep the SLs of the paths that they have, until they ask again."});
    }
    const auto reply_with_notes = [this, notes, request, reply](control::Reply answer) {
      answer.notes = notes;
      std::erase_if(answer.subnets, [&](const control::SubnetReport& subnet) {
        return request.ca.value_or(subnet.ca) != subnet.ca ||
               request.port.value_or(subnet.port) != subnet.port;
      });
      merge_local_ports(ports_, answer);
      if (request.dry_run) return reply(std::move(answer));
      passing_.add_masters_changes(std::move(answer), reply);
    };
    if (!request.dry_run) return apply_config(load->loaded, request, reply_with_notes);
    const std::vector<ServedPort*> kept = ports_kept(ports_, load->loaded->config.ports);
    execute_and_reply(
        ports_, kept,
        config_command(sm::AdminCommand::Kind::preview, kept, load->loaded, request.force),
        reply_with_notes);
  });
}

void Daemon::apply_config(const LoadedConfig& loaded, const control::Request& request,
                          const ReplyHandler& reply) {
  const std::string source = loaded->file.empty() ? "the config" : loaded->file;
  events_.set_program(loaded->config.daemon.event_program);
  history_.reconfigure(loaded->config.daemon);
  events_.report({Severity::info,
                  sm::with_asker({"reloaded", source, "was read again", ""}, asker_of(request))});
  for (const Finding& note : loaded->notes) events_.report(note);
  for (Problem& note : changes_needing_restart(at_start_, loaded->config.daemon)) {
    events_.report({Severity::warning, std::move(note)});
  }

  const std::vector<ServedPort*> kept = ports_kept(ports_, loaded->config.ports);
  ports_.reconfigure(loaded);
  reopen_log();
  execute_and_reply(ports_, kept,
                    config_command(sm::AdminCommand::Kind::reload, kept, loaded, request.force),
                    reply);
}

void Daemon::reopen_log() {
  try {
    log_.open(ports_.loaded()->config.daemon);
  } catch (const Error& error) {
    events_.report({Severity::error, error.problem()});
  }
}

void Daemon::show_status() {
  std::string line;
  for (const ServedPort* served : ports_.all()) {
    const sm::Status status = served->manager().status();
    line += fmt::format("{}{} {}, {}", line.empty() ? "" : "; ", served->label(), status.state,
                        to_string(status.health));
  }
  if (line.empty() && !ports_.unserved().empty()) {
    line = "waiting: " + ports_.unserved().front().fault;
  }
  systemd_.show(line);
  next_status_.set(1s, [this] { show_status(); });
}

void Daemon::stop() {
  if (std::exchange(stopping_, true)) return loop_.stop();  // a second signal: skip the handover
  systemd_.stopping();
  cluster_->stop();
  ports_.stop([this] {
    events_.report(
        {Severity::info, {"stopped", "weftd", "exits, and leaves the fabric running", ""}});
    loop_.soon([this] { loop_.stop(); });
  });
}

}  // namespace weft::weftd
