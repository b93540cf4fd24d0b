// Configures the subnet while this SM is the master, as the state manager of OpenSM does. Every
// trap, join or reload asks for a round, which runs these stages:
//
//   sweep -> check the other SMs -> read tables -> plan and diff -> write -> publish -> activate
//
// A stage with nothing to do costs nothing, so a multicast join and a cold start are the same path.
#pragma once

#include <deque>
#include <memory>

#include "discovery/table_reader.hpp"
#include "sm/manager/election_driver.hpp"
#include "sm/manager/multicast_takeover.hpp"
#include "sm/manager/round_planner.hpp"
#include "sm/manager/round_reporter.hpp"
#include "sm/manager/view_audit.hpp"
#include "sm/manager/view_sender.hpp"
#include "sm/manager/view_takeover.hpp"
#include "sm/sa/server.hpp"

namespace weft::sm {

class StateManager {
 public:
  // `copied` is the last master's view, or null.
  StateManager(SmContext& context, ElectionDriver& election, std::shared_ptr<CopiedView> copied);

  void request(const SweepRequest& sweep, Duration delay = {});
  // This process did not run for a while.
  void on_pause(Duration pause);
  // The pause was long enough for a takeover, so nothing is written before another sweep.
  void look_for_master();
  // Another master may have joined the subnet while a slow round was under way.
  void on_poll_by_hidden_sm();
  // Takes a P_Key block that a light sweep read. If it has changed, the port is programmed again.
  void audit_pkeys(PortKey end_port, Guid device, const Block& first_block);
  // Makes every failed write due, since the administrator may have repaired something.
  void retry_all() { retries_.retry_all(); }
  // Those who were still waiting for an outcome.
  std::vector<OutcomeHandler> take_waiters();
  // When the test says so of a round's writes, the next plan follows on from the present one.
  void undo_rounds_if(std::function<bool(const SmpWriter::Result&)> test);
  // What the next round would plan with, for a plan on trial. The SA must have started.
  [[nodiscard]] RoundPlanner::Job next_job();
  [[nodiscard]] const RoundPlanner& planner() const { return planner_; }
  [[nodiscard]] const DeviceCache& cache() const { return *cache_; }

  [[nodiscard]] bool is_in_round() const { return scheduler_.is_running(); }
  [[nodiscard]] bool is_writing() const { return writer_ != nullptr; }
  [[nodiscard]] Health health() const { return reporter_.health(); }
  [[nodiscard]] const std::vector<Problem>& problems() const { return reporter_.problems(); }
  [[nodiscard]] const Outcome& last_change() const { return reporter_.last_change(); }
  // These are null until the first round has got so far.
  [[nodiscard]] const plan::Plan* plan() const { return planner_.plan(); }
  [[nodiscard]] const std::shared_ptr<const sa::Snapshot>& snapshot() const { return snapshot_; }
  [[nodiscard]] sa::Server* sa_server() const { return sa_.get(); }

 private:
  // Table blocks that an SA query needs.
  struct QueryRead {
    std::shared_ptr<const Fabric> fabric;
    std::vector<BlockPlace> places;
    Task done;
  };

  [[nodiscard]] bool is_urgent() const;
  void start_round();
  void sweep();
  void after_sweep();
  void refresh_fabric();
  void read_tables();
  // The round under way writes no more of its plan.
  void on_long_pause();
  bool must_sweep_before_withholding();
  void sweep_heavily();
  void distrust_tables(PortKey end_port);
  void sweep_again();
  void start_sa();
  void ask_to_rejoin(Guid port);
  void welcome_back_unserved();
  void make_plan();
  void note_changes(std::vector<Problem> changes, const ConfigPointer& before);
  void start_over();
  void write(plan::Changes changes);
  void publish();
  void finish_round(bool was_own_link_reset);
  void store_sa_state();
  void schedule_next_round(bool will_retry);
  void hand_over_if_cut_off();

  SmContext& context_;
  ElectionDriver& election_;
  std::shared_ptr<DeviceCache> cache_ = std::make_shared<DeviceCache>();
  discovery::TableReader reader_;
  SweepScheduler scheduler_;
  RoundPlanner planner_;
  RoundReporter reporter_;
  RetryTracker retries_;
  MulticastTakeover takeover_;
  ViewTakeover copied_view_;
  ViewSender view_sender_;
  ViewAudit audit_;
  Alarm finish_alarm_, replan_alarm_, retry_alarm_;

  std::unique_ptr<sa::Server> sa_;
  std::shared_ptr<const sa::Snapshot> snapshot_;
  std::deque<QueryRead> query_reads_;
  std::set<Guid> to_reregister_;  // the ports that are due a ClientReregister
  std::set<Guid> unserved_;       // in service, with P_Keys that are not known
  bool awaits_rejoins_{};         // the round has changed groups, whose members the next one tells
  std::function<bool(const SmpWriter::Result&)> must_undo_;
  std::shared_ptr<const plan::Plan> plan_to_return_to_;

  // The round under way.
  SweepRequest round_;
  Time round_started_{};
  std::unique_ptr<SmpWriter> writer_;
  bool has_swept_after_reading_{}, may_have_been_replaced_{};
  bool was_paused_{}, plan_is_outdated_{}, abandoned_last_plan_{};
  Lifetime lifetime_;
};

}  // namespace weft::sm
