// Sends the Sets of a diff, step by step: PortInfo, SwitchInfo, LFT and MFT blocks, and the other
// tables. It checks each reply, and records it as what the device now has.
//
// A Set that fails holds back only what needs it: nothing, its port, or its switch and the
// forwarding steps after it. Once the plan works around the fault, it holds back nothing at all.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "discovery/discovery.hpp"
#include "mad/feed.hpp"
#include "sm/manager/device_cache.hpp"

namespace weft::sm {

struct WriteFailure {
  enum class Kind : std::uint8_t {
    unanswered,
    refused,
    ignored,    // it was accepted, and the device shows something else
    overtaken,  // a link went down meanwhile
  };

  Kind kind{};
  std::uint16_t status{};

  auto operator<=>(const WriteFailure&) const = default;
  static WriteFailure of(const mad::Reply& reply) {
    if (reply.ok()) return {Kind::ignored};
    return {reply.answered ? Kind::refused : Kind::unanswered, reply.status};
  }
};

// How long a link that was reset is waited for. Optical links can take many seconds to train.
inline constexpr Duration longest_training = 30s;

class SmpWriter {
 public:
  struct Result {
    std::size_t writes{};
    bool cut_short{};  // steps were left out
    std::map<plan::Fault, WriteFailure> failures;
    plan::Faults given_up;       // retries that had not been answered when other work was waiting
    std::set<PortKey> far_ends;  // of links that would not go Active, to be read again
    std::set<PortKey> reset_links;  // each by the end that is nearer to the SM
    std::vector<Guid> reregistered;
    std::vector<PortId> not_enforcing;  // switch ports that accept enforcement, and do not show it
  };

  struct History {
    plan::Faults failing;  // in the last round that tried them
    plan::Faults paused;   // not to be tried in this one
  };

  // The replies go into `discovery` and `cache`.
  SmpWriter(mad::Window& window, discovery::Discovery& discovery, DeviceCache& cache,
            const plan::Plan& plan, History history);

  // `abandon` is asked between forwarding steps, with the number of writes that are left.
  void run(std::vector<plan::Step> steps, std::function<bool(std::size_t)> abandon, Task done);
  // Other work is waiting, so writes that are known to fail get only a moment to answer.
  void hurry();

  // Whether discovery has got newer PortInfo or SwitchInfo since this was last asked.
  bool take_has_new_info() { return std::exchange(has_new_info_, false); }
  [[nodiscard]] const Result& result() const { return result_; }

 private:
  using PortInfoPart = plan::PortInfoPart;
  using SwitchInfoPart = plan::SwitchInfoPart;
  using Setting = plan::Setting;
  using Settings = std::vector<Setting>;

  // Steps, in smp_writer.cpp.
  void next_step();
  void end_step();
  void await_own_link(Time deadline);
  // These take an index that runs through all the lists of the step.
  [[nodiscard]] NodeId node_for(std::size_t index) const;
  void ask_for(std::size_t index);
  void check_switch(NodeId id);
  void check_hosts_on(NodeId id);
  // `settings` are those of the attribute, and the same for every request of one write.
  void ask(PortId port, std::span<const Setting> settings, const mad::Request& request,
           mad::ReplyHandler handler);
  void give_up_retries();
  void fail(PortId port, Setting setting, WriteFailure failure);
  [[nodiscard]] bool is_planned_for(PortId port, Setting setting) const;
  [[nodiscard]] bool is_paused(PortId port, Setting setting) const;
  [[nodiscard]] bool has_failed(PortId port, Setting setting) const;
  [[nodiscard]] bool was_failing(PortId port, std::span<const Setting> settings) const;
  [[nodiscard]] std::optional<mad::Agent> agent_of(PortId port) const;

  // Tables, in smp_writer_tables.cpp.
  void write(const BlockWrite& block);
  void on_block_failed(const BlockWrite& block, const mad::Reply& reply);
  void write_sl_to_vl_by_input(const BlockWrite& block, unsigned input);
  [[nodiscard]] bool waits_for_top(const BlockWrite& block, const mad::Reply& reply) const;

  // SwitchInfo, in smp_writer_switch_info.cpp.
  void write(const plan::SwitchWrite& change);
  void send(plan::SwitchWrite change, Settings together, Settings later);
  void on_switch_info(const plan::SwitchWrite& change, const Settings& sent,
                      const mad::Reply& reply);

  // PortInfo, in smp_writer_port_info.cpp.
  void write(const plan::PortWrite& change);
  void send(const plan::PortWrite& change, const Settings& together);
  void on_port_info(const plan::PortWrite& change, const Settings& sent, const mad::Reply& reply);
  void on_link_reset(const plan::PortWrite& change, const Settings& sent, const mad::Reply& reply);
  void read_after_refusal(const plan::PortWrite& change, const Settings& sent,
                          WriteFailure failure);
  void send_next_setting(const plan::PortWrite& change, std::optional<Setting> after);
  bool note_port_info(PortId port, const mad::Reply& reply);
  void note_ignored_settings(PortId port);
  [[nodiscard]] Settings settings_due(const plan::PortWrite& change) const;
  [[nodiscard]] bool may_advance(const plan::PortWrite& change) const;
  [[nodiscard]] PortInfo& known(PortId port) const;

  discovery::Discovery& discovery_;
  DeviceCache& cache_;
  const plan::Plan& plan_;
  const Fabric& fabric_;
  History history_;
  Executor& executor_;
  mad::Feed feed_;
  mad::Batch retries_;  // of the faults that the plan allows for
  std::multiset<plan::Fault> being_retried_;
  Alarm alarm_;

  std::vector<plan::Step> steps_;  // the next one last
  plan::Step step_;
  std::function<bool(std::size_t)> abandon_;
  Task done_;
  bool holding_back_{}, has_new_info_{}, resets_own_link_{};
  bool in_hurry_{}, awaits_only_retries_{}, tops_are_written_{};
  // These must not go Active.
  std::set<PortId> blocked_ports_;
  std::set<NodeId> blocked_switches_;
  std::set<PortId> split_;                 // ports that get one setting at a time
  std::map<BlockPlace, Block> above_top_;  // blocks that a switch may take once its top is raised
  Result result_;
};

}  // namespace weft::sm
