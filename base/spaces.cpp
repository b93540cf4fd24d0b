#include "base/spaces.hpp"

#include <algorithm>
#include <array>

namespace weft {

std::size_t unusual_space_length(std::string_view text) {
  constexpr std::array<std::string_view, 4> single{"\u00A0", "\u202F", "\u205F", "\u3000"};
  if (text.empty() || (text[0] & 0x80) == 0) return 0;
  for (const std::string_view space : single) {
    if (text.starts_with(space)) return space.size();
  }
  const std::string_view first = text.substr(0, 3);
  return first.size() == 3 && first >= "\u2000" && first <= "\u200A" ? first.size() : 0;
}

std::string with_plain_spaces(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  while (!text.empty()) {
    const std::size_t space = unusual_space_length(text);
    plain += space > 0 ? ' ' : text[0];
    text.remove_prefix(std::max<std::size_t>(space, 1));
  }
  return plain;
}

}  // namespace weft
