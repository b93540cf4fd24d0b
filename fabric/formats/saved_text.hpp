// Walks over text that has been through a terminal, a web page or a ticket.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace weft {

// Yields the lines that hold anything, trimmed, with a plain space for each tab or unusual space.
// It keeps no list of lines, so a file costs no memory beyond its own.
class TextLines {
 public:
  explicit TextLines(std::string_view text) : rest_{text} {}

  // The line lasts until the next call.
  std::optional<std::string_view> next();

  // These are about the line that was yielded last.
  [[nodiscard]] std::size_t number() const { return number_; }
  [[nodiscard]] bool has_line_end() const { return has_line_end_; }
  // Whether nothing follows but blank lines and a Markdown fence.
  [[nodiscard]] bool is_last() const;

 private:
  std::string_view rest_;
  std::string tidied_;
  std::size_t number_{};
  bool has_line_end_{};
};

// "```", "```csv" or "~~~".
bool is_markdown_fence(std::string_view line);

}  // namespace weft
