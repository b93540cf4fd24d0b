#include "sm/manager/election.hpp"

#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "discovery/discovery.hpp"

namespace weft::sm {
namespace {

using enum SmState;
using Contact = RemoteSm::Contact;
using mad::SmCommand;
using Steps = std::vector<std::string>;

constexpr Guid lower{1}, own{5}, higher{9};

struct ActionText {
  std::string operator()(const Finding& it) const { return fmt::format("report {}", it.what.code); }
  std::string operator()(Election::Sweep it) const {
    return it.waits_for_silent_ports ? "sweep" : "sweep without waiting";
  }
  std::string operator()(Election::Enter it) const {
    const bool sweeps = it.state == master && !it.sweep_is_fresh;
    return fmt::format("enter {}{}", it.state, sweeps ? " and sweep" : "");
  }
  std::string operator()(const Election::SetSmInfo& it) const {
    return fmt::format("{} to {} as {} with priority {}",
                       it.command == SmCommand::handover ? "HANDOVER" : "ACKNOWLEDGE", raw(it.to),
                       it.info.state, it.info.priority);
  }
  std::string operator()(Election::SendTrap144 it) const {
    return fmt::format("trap 144 to {}", raw(it.master));
  }
  std::string operator()(Election::AssumeState it) const {
    return fmt::format("assume {} is {}", raw(it.sm), it.state);
  }
  std::string operator()(Election::RecheckSms) const { return "recheck"; }
  std::string operator()(Election::Proceed) const { return "proceed"; }
  std::string operator()(Election::LookForMaster) const { return "look for a master"; }
};

Steps steps(const std::optional<Election::Actions>& actions) {
  if (!actions) return {"refuse"};
  Steps texts;
  for (const Election::Action& action : *actions) texts.push_back(std::visit(ActionText{}, action));
  return texts;
}

const Steps nothing{};
const Steps refusal{"refuse"};
const Steps sweep{"sweep"};
const Steps proceed{"proceed"};
const Steps becomes_master{"report master", "enter master"};
const Steps stands_by{"report standby", "enter standby"};
const Steps loses_master{"report master-lost", "sweep"};

// An SM with GUID 5 and priority 5, which has not started yet.
class ElectionTest : public testing::Test {
 protected:
  ElectionTest() { config.election.priority = 5; }

  // A Weft SM that has just answered a poll. Its LID equals its GUID.
  RemoteSm& answers(Guid guid, SmState state, std::uint8_t priority = 5) {
    return sms[guid] = {.info = {guid, config.keys.sm_key, activity_count({}), priority, state},
                        .lid = static_cast<Lid>(raw(guid)),
                        .name = "other",
                        .contact = Contact::answers,
                        .heard = now,
                        .has_answered = true,
                        .in_doubt = false};
  }

  Steps decide() { return steps(election.decide(in)); }
  Steps decide_after(Duration time) {
    now += time;
    return decide();
  }
  Steps end_sweep(Duration took = 1ms) {
    election.on_sweep_done(now += took);
    return decide();
  }
  Steps command(SmCommand command, SmState sender_state = master, std::uint64_t key = 1) {
    return steps(
        election.on_command(in, command, {.port = lower, .key = key, .state = sender_state}));
  }
  Steps pause(Duration time) {
    now += time;
    return steps(election.on_pause(in, time));
  }
  Steps read_local_port(bool set_by_another_sm) {
    return steps(election.on_local_port(now, set_by_another_sm));
  }
  Steps handover_reply(bool accepted) { return steps(election.on_handover_reply(now, accepted)); }

  config::Config config;
  RemoteSmMap sms;
  Election::Inputs in{Time{1h}, config, sms, own, true};
  Time& now = in.now;
  Election election{now};
};

class Discovering : public ElectionTest {
 protected:
  Discovering() { EXPECT_EQ(steps(election.discover(now)), sweep); }
};

// It follows the master with GUID 1.
class Standby : public Discovering {
 protected:
  Standby() {
    answers(lower, master);
    end_sweep();
    EXPECT_EQ(election.state(), standby);
  }
};

class NotActive : public Standby {
 protected:
  NotActive() { command(SmCommand::disable); }
};

class Master : public Discovering {
 protected:
  Master() { EXPECT_EQ(end_sweep(), becomes_master); }
};

// It was the master, and has sent HANDOVER to the better standby with GUID 9.
class HandingOver : public Master {
 protected:
  HandingOver() {
    answers(higher, standby, 6);
    election.set_idle(true);
    decide();
  }
};

TEST_F(Discovering, BecomesMasterWhenItFindsNoOtherSm) {
  EXPECT_EQ(decide(), nothing) << "the sweep is still running";
  EXPECT_EQ(election.state(), discovering);
  EXPECT_FALSE(election.may_write());

  EXPECT_EQ(end_sweep(), becomes_master);
  EXPECT_EQ(election.info(in).state, master);
  EXPECT_TRUE(election.may_write());
  EXPECT_FALSE(election.has_met_master());
}

TEST_F(Discovering, WaitsForItsLink) {
  in.link_is_up = false;
  EXPECT_EQ(end_sweep(), nothing);
  EXPECT_FALSE(election.is_sweeping());
}

TEST_F(Discovering, StandsByForAMasterOnceThatHasAnswered) {
  answers(higher, master, 0).in_doubt = true;
  EXPECT_EQ(end_sweep(), nothing);

  answers(higher, master, 0);
  EXPECT_EQ(decide(), (Steps{"report standby", "enter standby", "trap 144 to 9"}));
  EXPECT_EQ(election.leader(), higher);
  EXPECT_TRUE(election.has_met_master());
}

TEST_F(Discovering, DoesNotStandByForAMasterThatItIgnores) {
  answers(lower, master).why_ignored = Problem{"sm-key-differs"};
  EXPECT_EQ(end_sweep(), becomes_master);
}

TEST_F(Discovering, OutranksALowerPriorityAndThenAHigherGuid) {
  answers(lower, discovering, 4);
  answers(higher, discovering, 5);
  EXPECT_EQ(end_sweep(), becomes_master);
}

TEST_F(Discovering, GivesABetterStandbyThePatienceToTakeOver) {
  answers(higher, standby, 6);
  EXPECT_EQ(end_sweep(), stands_by);
  EXPECT_FALSE(election.has_met_master());
  EXPECT_EQ(decide_after(config.election.patience - 1ms), nothing);
  EXPECT_EQ(decide_after(1ms), sweep);
  EXPECT_EQ(end_sweep(), becomes_master);
}

TEST_F(Discovering, GivesABetterDiscoveringSmTheForeignPatience) {
  answers(lower, discovering);
  EXPECT_EQ(end_sweep(), stands_by);
  EXPECT_EQ(decide_after(config.election.foreign_patience - 1ms), nothing);
  EXPECT_EQ(decide_after(1ms), sweep);
  EXPECT_EQ(end_sweep(), becomes_master);
}

TEST_F(Discovering, WaitsForAnSmThatHasJustGoneSilent) {
  answers(higher, standby).contact = Contact::silent;
  EXPECT_EQ(end_sweep(config.election.patience / 5), nothing);
  EXPECT_EQ(decide_after(config.election.patience * 4 / 5), nothing);
  EXPECT_EQ(decide_after(1ms), becomes_master);
}

TEST_F(Discovering, WaitsThreeTimesAsLongForAnSmThatNeverAnsweredAndThenSweepsAsMaster) {
  answers(higher, not_active).contact = Contact::silent;
  sms[higher].has_answered = false;
  EXPECT_EQ(end_sweep(0ms), nothing);
  EXPECT_EQ(decide_after(3 * config.election.patience), nothing);
  EXPECT_EQ(decide_after(1ms), (Steps{"report master", "enter master and sweep"}));
}

TEST_F(Discovering, StandsByForNobodyIfItMayNotBeMaster) {
  config.election.allowed_masters = {lower};
  EXPECT_EQ(end_sweep(), Steps{"enter standby"});
  EXPECT_EQ(election.leader(), Guid{});
  EXPECT_EQ(decide_after(1h), nothing);
  EXPECT_EQ(command(SmCommand::handover), refusal);
}

TEST_F(Discovering, RepeatsASlowSweepTwiceAtMost) {
  EXPECT_EQ(end_sweep(1s), sweep);
  EXPECT_EQ(end_sweep(1s), Steps{"sweep without waiting"});
  EXPECT_EQ(end_sweep(1s), becomes_master);
}

TEST_F(Discovering, DoesNotRepeatASweepThatIsSlowForItsSize) {
  in.end_ports = 1000;
  EXPECT_EQ(end_sweep(1s), becomes_master);
}

TEST_F(Discovering, RepeatsASlowSweepAmongBootingHostsOnlyIfItWasPolled) {
  in.silent_ports = discovery::most_ports_awaited + 1;
  election.on_polled(now + 1ms);
  EXPECT_EQ(end_sweep(2s), sweep);
  EXPECT_EQ(end_sweep(2s), becomes_master);
}

TEST_F(Discovering, SweepsForTheForeignPatienceWhileAHiddenSmPollsIt) {
  in.silent_ports = 1;
  const Time end = now + config.election.foreign_patience;
  while (now + 100ms < end) {
    election.on_polled(now + 1ms);
    ASSERT_EQ(end_sweep(100ms), sweep);
  }
  election.on_polled(now + 1ms);
  EXPECT_EQ(end_sweep(100ms), becomes_master);
}

TEST_F(Discovering, SuspectsNoHiddenSmWhenNoPortIsSilent) {
  election.on_polled(now + 1ms);
  EXPECT_EQ(end_sweep(100ms), becomes_master);
}

TEST_F(Discovering, TakesAHandoverFromAnSmThatItHasNotFoundYet) {
  EXPECT_EQ(command(SmCommand::handover), (Steps{"report master", "enter master and sweep"}));
  EXPECT_TRUE(election.has_met_master());
}

TEST_F(Discovering, RefusesDisableAndIsNotMovedByOtherCommands) {
  EXPECT_EQ(command(SmCommand::disable), refusal);
  EXPECT_EQ(command(SmCommand::standby), nothing);
  EXPECT_EQ(command(SmCommand::discover), nothing);
  EXPECT_EQ(election.state(), discovering);
}

TEST_F(Discovering, SweepsAgainAfterALongPauseOnly) {
  EXPECT_EQ(pause(1s), nothing);
  EXPECT_EQ(pause(1min), (Steps{"report paused", "sweep"}));
}

TEST_F(Standby, WaitsThePatienceForASilentMaster) {
  sms[lower].contact = Contact::silent;
  EXPECT_EQ(decide_after(config.election.patience - 1ms), nothing);
  EXPECT_EQ(decide_after(1ms), loses_master);
  EXPECT_EQ(election.state(), discovering);
}

TEST_F(Standby, WaitsLongerForAnotherVendorsMasterWhichMayBeRouting) {
  sms[lower].contact = Contact::silent;
  sms[lower].info.activity = 0;
  EXPECT_EQ(decide_after(config.election.foreign_patience - 1ms), nothing);
  EXPECT_EQ(decide_after(1ms), loses_master);
}

TEST_F(Standby, DoesNotWaitForAMasterThatIsGone) {
  sms[lower].contact = Contact::gone;
  EXPECT_EQ(decide(), loses_master);
}

TEST_F(Standby, DoesNotWaitForAMasterThatHasSteppedDown) {
  answers(lower, standby);
  EXPECT_EQ(decide(), loses_master);
}

TEST_F(Standby, SweepsForAnotherRouteToAnUnreachableMaster) {
  sms[lower].contact = Contact::unreachable;
  EXPECT_EQ(decide(), sweep);
}

TEST_F(Standby, PollsAgainAfterItsOwnPauseBeforeItBlamesTheMaster) {
  EXPECT_EQ(pause(1min), Steps{"recheck"});
  sms[lower].in_doubt = true;
  EXPECT_EQ(decide(), nothing);
}

TEST_F(Standby, FollowsANewMaster) {
  answers(lower, standby);
  answers(higher, master);
  EXPECT_EQ(decide(), (Steps{"report standby", "enter standby", "trap 144 to 9"}));
  EXPECT_EQ(election.leader(), higher);
}

TEST_F(Standby, AsksAMasterOfLowerPriorityForAHandoverEveryTwoSeconds) {
  now += 2s;
  answers(lower, master);
  EXPECT_EQ(decide(), nothing);
  answers(lower, master, 4);
  EXPECT_EQ(decide(), Steps{"trap 144 to 1"});
  EXPECT_EQ(decide_after(1s), nothing);
  answers(lower, master, 4);
  EXPECT_EQ(decide_after(1s), Steps{"trap 144 to 1"});
}

TEST_F(Standby, AcknowledgesAHandoverAndIgnoresItsRetry) {
  EXPECT_EQ(command(SmCommand::handover),
            (Steps{"report handover", "ACKNOWLEDGE to 1 as standby with priority 5",
                   "assume 1 is standby", "report master", "enter master and sweep"}));
  now += 200ms;
  EXPECT_EQ(command(SmCommand::handover), nothing);
  EXPECT_TRUE(election.may_write());
}

TEST_F(Standby, RefusesACommandWithAWrongKeyOrFromAWrongState) {
  EXPECT_EQ(command(SmCommand::handover, master, 2), refusal);
  EXPECT_EQ(command(SmCommand::handover, standby), refusal);
  EXPECT_EQ(command(SmCommand::acknowledge, master), refusal);
  EXPECT_EQ(command(SmCommand{6}), refusal);
  EXPECT_EQ(election.state(), standby);
}

TEST_F(Standby, ObeysStandbyAndDiscover) {
  EXPECT_EQ(command(SmCommand::standby), nothing);
  EXPECT_EQ(command(SmCommand::discover), sweep);
  EXPECT_EQ(election.state(), discovering);
}

TEST_F(Standby, ObeysDisable) {
  EXPECT_EQ(command(SmCommand::disable),
            (Steps{"enter " + to_string(not_active), "report sm-disabled"}));
  EXPECT_EQ(election.state(), not_active);
}

TEST_F(Standby, CannotHandOver) {
  answers(higher, standby);
  EXPECT_EQ(steps(election.hand_over(in, higher)), refusal);
}

TEST_F(NotActive, NeverTakesOver) {
  sms[lower].contact = Contact::gone;
  EXPECT_EQ(decide(), nothing);
  EXPECT_EQ(command(SmCommand::handover), refusal);
  EXPECT_EQ(command(SmCommand::discover), refusal);
  EXPECT_EQ(command(SmCommand::disable), nothing);
}

TEST_F(NotActive, RejoinsWhenToldToStandBy) { EXPECT_EQ(command(SmCommand::standby), sweep); }

TEST_F(Master, RefusesEveryCommandOnceStopped) {
  EXPECT_EQ(steps(election.stop()), Steps{"enter " + to_string(not_active)});
  EXPECT_FALSE(election.may_write());
  EXPECT_EQ(command(SmCommand::standby), refusal);
}

TEST_F(Master, RefusesToBeDisabledOrDemoted) {
  for (const SmCommand it : {SmCommand::disable, SmCommand::standby, SmCommand::discover}) {
    EXPECT_EQ(command(it), refusal);
  }
}

TEST_F(Master, HoldsItsRoundUntilEverySmHasBeenPolled) {
  answers(higher, standby).in_doubt = true;
  EXPECT_EQ(decide(), nothing);
  answers(higher, standby);
  EXPECT_EQ(decide(), proceed);
}

TEST_F(Master, KeepsTheSubnetAgainstAStandbyOfEqualPriority) {
  answers(lower, standby);
  election.set_idle(true);
  EXPECT_EQ(decide(), proceed);
}

TEST_F(Master, HandsOverToABetterStandbyOnceIdle) {
  answers(higher, standby, 6);
  EXPECT_EQ(decide(), proceed);
  election.set_idle(true);
  EXPECT_EQ(decide(),
            (Steps{"report handover", "enter standby", "HANDOVER to 9 as master with priority 5"}));
  EXPECT_FALSE(election.may_write());
}

TEST_F(Master, HandsOverToABetterMaster) {
  answers(lower, master);
  EXPECT_EQ(decide(), (Steps{"report two-masters", "report handover", "enter standby",
                             "HANDOVER to 1 as master with priority 5"}));
}

TEST_F(Master, WritesNothingUntilAWorseMasterHasGoneAndThenStartsAnew) {
  answers(higher, master);
  EXPECT_EQ(decide(), (Steps{"report two-masters", "trap 144 to 9"}));
  EXPECT_EQ(decide(), nothing);
  EXPECT_FALSE(election.may_write());
  EXPECT_EQ(election.leader(), higher);

  sms[higher].contact = Contact::gone;
  EXPECT_EQ(decide(), Steps{"enter master and sweep"});
  EXPECT_TRUE(election.may_write());
  EXPECT_TRUE(election.has_met_master());
  election.on_reload();
  EXPECT_FALSE(election.has_met_master());
}

TEST_F(Master, TakesAHandoverFromAWorseMaster) {
  answers(lower, master, 4);
  decide();
  EXPECT_EQ(command(SmCommand::handover),
            (Steps{"report handover", "ACKNOWLEDGE to 1 as standby with priority 5",
                   "assume 1 is standby", "enter master and sweep"}));
  EXPECT_TRUE(election.may_write());
}

TEST_F(Master, DoesNotHandOverToABetterMasterThatIsSilent) {
  answers(lower, master).contact = Contact::silent;
  EXPECT_EQ(decide(), Steps{"report two-masters"});
}

TEST_F(Master, PollsTheSmsWhenAnotherHasSetItsPort) {
  EXPECT_EQ(read_local_port(false), nothing);
  EXPECT_EQ(read_local_port(true), Steps{"recheck"});
}

TEST_F(Master, WritesAgainAfterAShortPauseOnlyWhenItHasReadItsPort) {
  EXPECT_EQ(pause(1s), Steps{"recheck"});
  EXPECT_EQ(decide(), nothing);
  EXPECT_EQ(read_local_port(false), nothing);
  EXPECT_FALSE(election.may_write());
  EXPECT_EQ(decide(), proceed);
  EXPECT_TRUE(election.may_write());
}

TEST_F(Master, DiscoversIfItsPortWasSetDuringAPause) {
  pause(1s);
  EXPECT_EQ(read_local_port(true), sweep);
}

TEST_F(Master, StandsByEvenForAWorseMasterThatTookOverDuringAPause) {
  pause(1s);
  answers(higher, master, 0);
  EXPECT_EQ(decide(), (Steps{"report standby", "enter standby", "report paused", "trap 144 to 9"}));
  EXPECT_EQ(election.info(in).priority, 0);
  now += 10min;
  EXPECT_EQ(election.info(in).priority, 5);
}

const Steps looks_for_master{"report paused", "recheck", "look for a master"};

TEST_F(Master, ClaimsNothingAfterALongPauseUntilItHasAskedThePoller) {
  RemoteSm& other = answers(higher, standby);
  pause(4s);
  other.in_doubt = true;
  EXPECT_TRUE(election.delays_answer_to(in, higher));
  other.in_doubt = false;
  EXPECT_FALSE(election.delays_answer_to(in, higher));
  EXPECT_TRUE(election.delays_answer_to(in, lower));
  read_local_port(false);
  election.on_looked();
  EXPECT_EQ(decide(), proceed);
  EXPECT_FALSE(election.delays_answer_to(in, lower));
}

TEST_F(Master, DiscoversAfterAPauseThatAnySmWouldHaveNoticed) {
  EXPECT_EQ(pause(config.election.foreign_patience + 1ms), (Steps{"report paused", "sweep"}));
}

TEST_F(Master, LooksForAMasterAfterAPauseLongerThanThePatience) {
  answers(higher, standby);
  EXPECT_EQ(pause(config.election.patience), Steps{"recheck"});
  EXPECT_EQ(pause(config.election.patience + 1ms), looks_for_master);
  EXPECT_FALSE(election.may_write());
}

TEST_F(Master, MayPauseThreeTimesAsLongIfItKnowsOfNoSmAndWasNotPolled) {
  EXPECT_EQ(pause(3 * config.election.patience), Steps{"recheck"});
  election.on_polled(now);
  EXPECT_EQ(pause(3 * config.election.patience), looks_for_master);
}

TEST_F(Master, ShowsPriority0AfterAHandoverByRequestUntilAReload) {
  answers(higher, standby, 1);
  EXPECT_EQ(steps(election.hand_over(in, std::nullopt)),
            (Steps{"report handover", "enter standby", "HANDOVER to 9 as master with priority 0"}));
  handover_reply(true);
  EXPECT_EQ(election.info(in).priority, 0);
  election.on_reload();
  EXPECT_EQ(election.info(in).priority, 5);
}

TEST_F(Master, ShowsItsOwnPriorityAgainIfAHandoverByRequestFails) {
  answers(higher, standby, 1);
  election.hand_over(in, higher);
  EXPECT_EQ(handover_reply(false), sweep);
  EXPECT_EQ(election.info(in).priority, 5);
}

TEST_F(Master, ExpectsAStandbyOnlyDuringARoundOrFromAnSmThatIsStarting) {
  EXPECT_TRUE(election.may_find_standby(in));
  election.set_idle(true);
  EXPECT_FALSE(election.may_find_standby(in));
  answers(higher, discovering);
  EXPECT_TRUE(election.may_find_standby(in));
  EXPECT_EQ(steps(election.hand_over(in, higher)), refusal);
}

TEST_F(HandingOver, DecidesNothingUntilTheReplyAndThenFollowsItsSuccessor) {
  EXPECT_EQ(decide(), nothing);
  EXPECT_EQ(command(SmCommand::handover), refusal);
  EXPECT_EQ(command(SmCommand::acknowledge, standby), nothing);
  EXPECT_EQ(handover_reply(true), Steps{"assume 9 is master"});
  EXPECT_EQ(election.state(), standby);
  EXPECT_EQ(election.leader(), higher);
}

TEST_F(HandingOver, DoesNotClaimTheSubnetEvenAfterASweep) {
  sms.clear();
  election.discover(now);
  EXPECT_EQ(end_sweep(), nothing);
  EXPECT_EQ(handover_reply(false), nothing);
  EXPECT_EQ(decide(), becomes_master);
}

TEST_F(HandingOver, TakesTheSubnetBackIfRefusedAndTriesAgainAfter30Seconds) {
  const Time refused = now;
  EXPECT_EQ(handover_reply(false), sweep);
  EXPECT_EQ(end_sweep(), stands_by);
  EXPECT_EQ(decide_after(config.election.patience), sweep);
  EXPECT_EQ(end_sweep(), becomes_master);
  election.set_idle(true);
  EXPECT_EQ(decide_after(refused + 30s - 1ms - now), proceed);
  EXPECT_THAT(decide_after(1ms), testing::Contains("HANDOVER to 9 as master with priority 5"));
}

}  // namespace
}  // namespace weft::sm
