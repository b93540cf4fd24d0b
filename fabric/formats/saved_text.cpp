#include "fabric/formats/saved_text.hpp"

#include <algorithm>

#include "base/spaces.hpp"

namespace weft {
namespace {

// No format has lines near this length, and what is cut off is not copied.
constexpr std::size_t longest_text_line = 4096;

}  // namespace

std::optional<std::string_view> TextLines::next() {
  while (!rest_.empty()) {
    const std::size_t empty_lines = std::min(rest_.find_first_not_of('\n'), rest_.size());
    number_ += empty_lines;
    rest_.remove_prefix(empty_lines);
    const std::size_t end = std::min(rest_.find('\n'), rest_.size());
    std::string_view line = rest_.substr(0, std::min(end, longest_text_line));
    has_line_end_ = end < rest_.size();
    rest_.remove_prefix(has_line_end_ ? end + 1 : end);
    ++number_;
    // Without branches, since tables have millions of lines.
    unsigned all_bits = 0;
    for (const char letter : line) all_bits |= static_cast<unsigned char>(letter);
    if (all_bits >= 0x80) line = tidied_ = with_plain_spaces(line);
    if (line.find('\t') != std::string_view::npos) {
      if (all_bits < 0x80) line = tidied_ = line;
      std::ranges::replace(tidied_, '\t', ' ');
    }
    if (const std::size_t first = line.find_first_not_of(' '); first != std::string_view::npos) {
      return line.substr(first, line.find_last_not_of(' ') + 1 - first);
    }
  }
  return std::nullopt;
}

bool TextLines::is_last() const {
  TextLines following{rest_};
  auto line = following.next();
  if (line && is_markdown_fence(*line)) line = following.next();
  return !line;
}

bool is_markdown_fence(std::string_view line) {
  return line.starts_with("```") || line.starts_with("~~~");
}

}  // namespace weft
