// Carries administrators' commands from one SM's host to another's, and the replies back. What a
// command means is the daemon's business: to the SM it is only text.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "sm/manager/remote_sms.hpp"
#include "sm/manager/sm_context.hpp"

namespace weft::sm {

class CommandRelay {
 public:
  CommandRelay(SmContext& context, const RemoteSms& sms);

  // The outcome has the reply, or else a refusal that has no cure yet: not-passed if the command
  // has not been delivered, and outcome-unknown if it may have been.
  void pass_on(Guid to, std::string command, OutcomeHandler done);
  // Answers a command that Hooks::take_command was given.
  void answer(std::uint64_t ticket, std::string reply);

 private:
  struct Passing {
    Guid to{};
    std::string name;
    OutcomeHandler done;  // empty once it has been called
  };
  using PassingPointer = std::shared_ptr<Passing>;

  void on_command(Guid from, std::string command, Respond respond);
  void watch(const PassingPointer& passing);
  static void fail(Passing& passing, PeerFailure failure, bool was_sent);

  SmContext& context_;
  const RemoteSms& sms_;
  std::map<std::uint64_t, Respond> unanswered_;
  std::uint64_t last_ticket_{};
  Registration serving_;
  Lifetime lifetime_;
};

}  // namespace weft::sm
