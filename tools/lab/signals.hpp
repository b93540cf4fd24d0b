// Defers the signals that end a lab, so that it can stop its programs and remove its files first.
#pragma once

#include <csignal>

#include "base/time.hpp"

namespace weft::lab {

// Unwinds the lab. The signal is raised again once everything is cleaned up.
struct Interrupted {
  int signal;
};

// While one exists, the signals that would end this process are delivered only in pause().
class BlockedSignals {
 public:
  BlockedSignals();
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals();

  // Returns early if a child ends, and throws Interrupted on a signal. With `keys_are_for_child`,
  // Ctrl-C is left to the program in the foreground, which gets it too.
  void pause(Duration duration, bool keys_are_for_child = false) const;

 private:
  sigset_t blocked_{};
  sigset_t earlier_{};
};

}  // namespace weft::lab
