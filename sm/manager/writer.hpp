// Runs the steps of a diff on the wire, and records each answer as what the device now holds.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "discovery/survey.hpp"
#include "mad/feed.hpp"
#include "sm/plan/diff.hpp"

namespace weft::sm {

class Writer {
 public:
  struct Result {
    std::size_t writes{};
    bool cut_short{};                    // steps were left out
    std::map<PortId, Problem> failures;  // the first of each device, by its end port
    std::set<PortId> refusing_routes;    // switches that answer, yet will not take a table
    std::set<PortKey> far_ends;          // of links that would not rise, so are not as we thought
    std::vector<Guid> reregistered;
  };

  // What the writer keeps up to date.
  struct Records {
    discovery::Survey& survey;
    Held& held;
    plan::Stubborn& stubborn;
  };

  // Switches that keep failing, and must not block the rest for ever.
  struct Excused {
    std::set<PortKey> hopeless;  // a failure there holds nothing back
    std::set<PortKey> restless;  // go Active unchecked: their links never all stand still
  };

  Writer(mad::Window& window, Records records, const plan::Plan& plan, Excused excused);

  // `give_way` is asked between forwarding steps, with the number of writes that are left.
  void run(std::vector<plan::Step> steps, std::function<bool(std::size_t)> give_way, Task done);

  // Whether the survey has got newer PortInfo or SwitchInfo since this was last asked.
  bool take_changed_view() { return std::exchange(changed_view_, false); }
  [[nodiscard]] const Result& result() const { return result_; }

 private:
  void next_step();
  void ask_for(std::size_t index);
  void write(const BlockWrite& block);
  void write(const plan::SwitchWrite& change);
  void write(const plan::PortWrite& change);
  void check(NodeId id);
  void judge_refusal(const plan::PortWrite& change, const mad::Agent& agent, std::uint16_t status);
  void note_port_info(PortId port, const mad::Reply& reply);
  void fail(PortId port, std::string_view what, const mad::Reply& reply);
  [[nodiscard]] bool may_rise(const plan::PortWrite& change) const;

  Records records_;
  const plan::Plan& plan_;
  const Fabric& fabric_;
  Excused excused_;
  mad::Feed feed_;

  std::vector<plan::Step> steps_;  // the next one last
  plan::Step step_;
  std::function<bool(std::size_t)> give_way_;
  Task done_;
  bool holding_back_{};
  bool changed_view_{};
  std::set<PortId> unfit_;  // ports that must not go Active; port 0 stands for a whole switch
  Result result_;
};

}  // namespace weft::sm
