#include "sm/manager/command_relay.hpp"

#include <utility>

namespace weft::sm {
namespace {

// A command may take minutes. An empty one is answered at once, and so shows whether to wait on.
constexpr Duration longest_command = 9min;
constexpr Duration patience_with_ping = 3s;
constexpr Duration ping_interval = 1s;
constexpr std::size_t most_unanswered_commands = 64;

std::string why_not_passed(PeerFailure failure) {
  switch (failure) {
    case PeerFailure::silent: return "does not answer this host";
    case PeerFailure::unsupported:
      return "is another kind of SM or an older weftd, and takes no commands from other hosts";
    case PeerFailure::untrusted:
      return "has other keys or another keys.secret, and takes no commands from this host";
    case PeerFailure::refused: return "does not know this host's SM yet";
    case PeerFailure::too_large: return "cannot exchange so long a message with this host";
  }
  return {};
}

}  // namespace

CommandRelay::CommandRelay(SmContext& context, const RemoteSms& sms)
    : context_{context},
      sms_{sms},
      serving_{
          context.peers.serve(Topic::command, std::bind_front(&CommandRelay::on_command, this))} {}

void CommandRelay::on_command(Guid from, std::string command, Respond respond) {
  if (command.empty() || unanswered_.size() >= most_unanswered_commands) return respond({});
  unanswered_[++last_ticket_] = std::move(respond);
  const RemoteSm* sender = find_sm(sms_.all(), from);
  if (!context_.hooks().take_command) return;
  context_.hooks().take_command({.ticket = last_ticket_,
                                 .sender = sender != nullptr ? sender->name : to_string(from),
                                 .command = std::move(command)});
}

void CommandRelay::answer(std::uint64_t ticket, std::string reply) {
  if (auto waiting = unanswered_.extract(ticket)) waiting.mapped()(std::move(reply));
}

void CommandRelay::pass_on(Guid to, std::string command, OutcomeHandler done) {
  const RemoteSm* sm = find_sm(sms_.all(), to);
  const auto passing = std::make_shared<Passing>(
      Passing{to, sm != nullptr ? sm->name : to_string(to), std::move(done)});
  const auto on_reply = [passing](const PeerReply& reply) {
    if (reply.failure) return fail(*passing, *reply.failure, true);
    if (passing->done) std::exchange(passing->done, {})({.reply = reply.body});
  };
  const auto send = [=, this, command = std::move(command)](const PeerReply& ping) {
    if (ping.failure) return fail(*passing, *ping.failure, false);
    context_.peers.call(to, Topic::command, command, on_reply, longest_command);
    watch(passing);
  };
  context_.peers.call(to, Topic::command, {}, lifetime_.guard(send), patience_with_ping);
}

void CommandRelay::watch(const PassingPointer& passing) {
  const auto on_ping = lifetime_.guard([this, passing](const PeerReply& ping) {
    ping.failure ? fail(*passing, *ping.failure, true) : watch(passing);
  });
  context_.executor.at(context_.now() + ping_interval, lifetime_.guard([=, this] {
    if (!passing->done) return;
    context_.peers.call(passing->to, Topic::command, {}, on_ping, patience_with_ping);
  }));
}

void CommandRelay::fail(Passing& passing, PeerFailure failure, bool was_sent) {
  if (!passing.done) return;
  const Problem why =
      was_sent ? Problem{"outcome-unknown", passing.name,
                         "was sent the command, but gave no answer, and may have carried it out"}
               : Problem{"not-passed", passing.name, why_not_passed(failure)};
  std::exchange(passing.done, {})({.refusal = why});
}

}  // namespace weft::sm
