// What went wrong in the last rounds, and for how many in a row. One failure is weather, and is
// simply tried again; a few in a row are a fault.
#pragma once

#include <map>
#include <set>

#include "sm/manager/writer.hpp"

namespace weft::sm {

class Troubles {
 public:
  static constexpr unsigned strikes_to_fault = 3;

  void note_round(const plan::Plan& plan, const Writer::Result& result);

  // Something has failed that has not yet had all its chances.
  [[nodiscard]] bool is_unsettled() const;
  // What to reread before the next try. Silent nodes are left to the patrol, unless `thorough`.
  [[nodiscard]] discovery::Suspects suspects(bool thorough) const;
  [[nodiscard]] Duration retry_delay() const;
  [[nodiscard]] std::vector<Problem> problems() const;

  // Routes avoid the hopeless ones, which keep refusing their tables.
  [[nodiscard]] const Writer::Excused& excused() const { return excused_; }
  // Switches that need new tables and have stayed silent.
  [[nodiscard]] const std::vector<Guid>& to_give_up() const { return to_give_up_; }

 private:
  struct Trouble {
    unsigned strikes{};
    std::optional<Problem> problem;
  };
  using ByPlace = std::map<PortKey, Trouble>;

  ByPlace devices_;   // a write or a read failed
  ByPlace silences_;  // ports with nobody answering behind them
  std::set<PortKey> far_ends_;
  Writer::Excused excused_;
  std::vector<Guid> to_give_up_;
};

}  // namespace weft::sm
