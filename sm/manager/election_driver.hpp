// Connects the Election to the subnet: it sweeps, polls the remote SMs, answers and sends SMInfo,
// and carries out the actions that the Election returns. The decisions are all in election.cpp.
#pragma once

#include "base/lifetime.hpp"
#include "sm/manager/election.hpp"
#include "sm/manager/sm_context.hpp"

namespace weft::sm {

class ElectionDriver {
 public:
  struct Hooks {
    // The master's work starts from the beginning, even if this SM was the master already.
    std::function<void(bool sweep_is_fresh)> on_master;
    // Runs on entering any other state, and when a sweep finds the local link down.
    Task on_not_master;
    // The master must sweep before it writes again, and then call on_looked().
    Task on_must_look;
    // The election is about to sweep. True if discovery has a topology that needs only a check.
    std::function<bool()> on_sweep;
    RemoteSms::OnStamp on_stamp;
    std::function<bool()> is_copying;
  };

  ElectionDriver(SmContext& context, Hooks hooks);

  void rediscover() { run(election_.discover(context_.now())); }
  void stop() { run(election_.stop()); }
  void on_poll_tick();
  void on_pause(Duration pause) { run(election_.on_pause(inputs(), pause)); }
  void on_local_port(bool set_by_another_sm);
  void on_reload();
  void stand_aside(bool aside) { election_.stand_aside(aside); }
  // Answers a Get or Set of SMInfo.
  void on_sm_info(const mad::Packet& packet, const mad::Header& header);

  // `then` runs once this master is sure to be the only one, which may be at once or never.
  void when_sole_master(Task then);
  void on_looked() { election_.on_looked(); }
  void set_idle(bool is_idle) { election_.set_idle(is_idle); }
  void hand_over(std::optional<Guid> to, const OutcomeHandler& done);

  [[nodiscard]] SmState state() const { return election_.state(); }
  [[nodiscard]] SmInfo info() const { return election_.info(inputs()); }
  [[nodiscard]] bool may_write() const { return election_.may_write(); }
  [[nodiscard]] bool must_look() const { return election_.must_look(); }
  [[nodiscard]] bool is_sweeping() const { return election_.is_sweeping(); }
  [[nodiscard]] bool has_met_master() const { return election_.has_met_master(); }
  [[nodiscard]] const RemoteSm* leader() const { return find_sm(sms_.all(), election_.leader()); }
  [[nodiscard]] RemoteSms& remote_sms() { return sms_; }
  [[nodiscard]] const RemoteSms& remote_sms() const { return sms_; }

 private:
  [[nodiscard]] Election::Inputs inputs() const;
  void decide();
  void answer(const mad::Packet& packet, const mad::Header& header);
  void run(const Election::Actions& actions);
  void carry_out(Finding finding);
  void carry_out(Election::Sweep sweep);
  void carry_out(Election::Enter enter);
  void carry_out(const Election::SetSmInfo& set);
  void carry_out(Election::SendTrap144 trap);
  void carry_out(Election::AssumeState assumed) { sms_.assume(assumed.sm, assumed.state); }
  void carry_out(Election::RecheckSms) { sms_.doubt_all(); }
  void carry_out(Election::Proceed);
  void carry_out(Election::LookForMaster) const { hooks_.on_must_look(); }
  void await_standby(std::optional<Guid> to, Time deadline, const OutcomeHandler& done);

  SmContext& context_;
  Hooks hooks_;
  Election election_;
  RemoteSms sms_;
  mad::Batch commands_;
  Task when_sole_master_;
  OutcomeHandler handover_done_;
  std::vector<std::pair<mad::Packet, mad::Header>> early_polls_;
  Time next_poll_of_all_{};
  std::uint32_t traps_sent_{};
  Lifetime lifetime_;
};

}  // namespace weft::sm
