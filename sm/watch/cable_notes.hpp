// Reads which cable a finding is about, and remembers where each cable has had errors, so that a
// finding can say whether they have followed the cable or stayed with the ports.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/executor.hpp"
#include "discovery/cables.hpp"
#include "sm/manager/watch_memory.hpp"

namespace weft::watch {

struct CableNote {
  std::string words;  // to add to the fault; empty if the cable could not be read
  std::string cure;   // in place of the usual one, if it is not empty

  [[nodiscard]] Problem added_to(Problem problem) const;
};

// The ends of the link that a problem is about. Nothing for any other problem.
std::optional<LinkEnds> link_of(const Problem& problem);
bool has_link(const Fabric& fabric, const LinkEnds& ends);

class CableNotes {
 public:
  explicit CableNotes(mad::Window& window) : window_{window} {}

  // `done` runs within five seconds, and never before this returns.
  void read(std::shared_ptr<const Fabric> fabric, const Problem& problem,
            std::function<void(CableNote)> done);
  [[nodiscard]] bool has_room() const;
  [[nodiscard]] const std::vector<FaultyCable>& faulty() const { return faulty_; }
  void recall(const std::vector<FaultyCable>& faulty) { faulty_ = faulty; }

 private:
  struct Reading {
    explicit Reading(mad::Window& window) : batch{window}, deadline{window.executor()} {}

    mad::Batch batch;
    Alarm deadline;
    std::shared_ptr<const Fabric> fabric;
    Problem problem;
    CableNote note;
    std::function<void(CableNote)> done;
  };

  void on_cable(Reading& reading, const discovery::CableIdentity& cable);
  void compare_with_other_link(Reading& reading, const FaultyCable& now, const FaultyCable& other);
  void remember(FaultyCable cable);

  mad::Window& window_;
  std::vector<FaultyCable> faulty_;
  std::list<Reading> readings_;
};

}  // namespace weft::watch
