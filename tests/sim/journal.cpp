#include "tests/sim/journal.hpp"

#include <algorithm>

namespace weft::sim {

std::string describe(const Write& write) {
  std::string text = fmt::format("{}: attribute {:#x} modifier {:#x} from {}", write.port->name(),
                                 write.attribute, write.modifier, write.sender->name());
  if (write.changed) text += ", changed";
  if (write.reregistered) text += ", ClientReregister";
  if (write.verdict != Verdict::accepted) text += ", refused: " + write.reason;
  return text;
}

std::size_t Journal::writes_of(std::uint16_t attribute) const {
  return static_cast<std::size_t>(std::ranges::count(writes, attribute, &Write::attribute));
}

std::string Journal::complaints() const {
  constexpr std::size_t most = 5;
  std::string text;
  for (std::size_t i = 0; i < std::min(most, refusals.size()); ++i) {
    text += describe(refusals[i]) + '\n';
  }
  for (std::size_t i = 0; i < std::min(most, violations.size()); ++i) text += violations[i] + '\n';
  return text;
}

}  // namespace weft::sim
