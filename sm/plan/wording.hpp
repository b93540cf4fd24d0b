// One description of a change serves a dry run, which says what would happen, and a reload, which
// says what did.
#pragma once

#include <string>
#include <string_view>

namespace weft::plan {

enum class Mood { would, did };

struct Verb {
  std::string_view plain, past;

  // "would get a LID", or "got a LID".
  [[nodiscard]] std::string with(Mood mood, std::string_view rest) const {
    std::string words = mood == Mood::would ? "would " + std::string{plain} : std::string{past};
    return words.append(" ").append(rest);
  }
};

namespace verbs {
inline constexpr Verb get{"get", "got"};
inline constexpr Verb have{"have", "had"};
}  // namespace verbs

}  // namespace weft::plan
