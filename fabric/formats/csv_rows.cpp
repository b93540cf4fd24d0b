#include "fabric/formats/csv_rows.hpp"

#include <array>
#include <functional>
#include <utility>

#include "base/spaces.hpp"
#include "base/text.hpp"
#include "fabric/formats/saved_text.hpp"

namespace weft {
namespace {

constexpr std::size_t longest_row = 16384;

std::string spaced_plainly(std::string_view text) {
  std::string plain = with_plain_spaces(text);
  std::ranges::replace(plain, '\t', ' ');
  return plain;
}

std::string tidy_cell(std::string_view cell) {
  const std::string plain = spaced_plainly(cell);
  std::string_view text = trimmed(plain);
  if (text.starts_with('\'')) text.remove_prefix(1);  // a spreadsheet's mark for "this is text"
  return std::string{text};
}

// "[root@head ~]# cat cables.csv", "me@head:~$" or "$ exit".
bool is_shell_prompt(std::string_view line) {
  const std::size_t mark = line.find_first_of("$#");
  if (mark == std::string_view::npos || (mark + 1 < line.size() && line[mark + 1] != ' ')) {
    return false;
  }
  return line.starts_with('$') || line.substr(0, mark).find('@') != std::string_view::npos;
}

bool is_decoration(const CsvRow& row) {
  const auto is_rule = [](const std::string& cell) {
    return cell.find_first_not_of("-=:+ ") == std::string::npos;
  };
  return std::ranges::all_of(row.cells, is_rule) || is_markdown_fence(row[0]) ||
         is_shell_prompt(row[0]);
}

}  // namespace

std::optional<CsvRow> CsvRows::next() {
  while (!rest_.empty()) {
    const std::size_t blank_lines = std::min(rest_.find_first_not_of('\n'), rest_.size());
    line_ += blank_lines;
    rest_.remove_prefix(blank_lines);
    CsvRow row = separator_ == ' ' ? take_spaced_row() : take_row();
    if (!row.fault.empty()) rest_ = {};
    if (!row.fault.empty() || !is_decoration(row)) return row;
  }
  return std::nullopt;
}

// One row, which may span lines inside quotes.
//
// This is not left to a library, as lists are typed by hand. After a cell such as `"old" cable`,
// libcsv takes the next rows for part of that cell. Boost.Tokenizer does the same after `19" rack`,
// and drops doubled quotes.
CsvRow CsvRows::take_row() {
  CsvRow row{line_, {""}};
  bool quoted = false;
  std::size_t at = 0;
  for (; at < rest_.size() && (quoted || rest_[at] != '\n'); ++at) {
    std::string& cell = row.cells.back();
    line_ += rest_[at] == '\n' ? 1 : 0;
    if (at > longest_row) return {.line = row.line, .fault = "is too long for a row"};
    if (quoted && rest_.substr(at, 2) == "\"\"") {
      cell += rest_[++at];
    } else if (rest_[at] == '"' && (quoted || trimmed(with_plain_spaces(cell)).empty())) {
      quoted = !quoted;
    } else if (rest_[at] == separator_ && !quoted) {
      row.cells.emplace_back();
    } else {
      cell += rest_[at];
    }
  }
  if (quoted) return {.line = row.line, .fault = "has a quote that is never closed"};
  rest_.remove_prefix(std::min(at + 1, rest_.size()));
  ++line_;
  for (std::string& cell : row.cells) cell = tidy_cell(cell);
  return row;
}

CsvRow CsvRows::take_spaced_row() {
  const std::size_t end = std::min(rest_.find('\n'), rest_.size());
  if (end > longest_row) return {.line = line_, .fault = "is too long for a row"};
  const std::string plain = spaced_plainly(rest_.substr(0, end));
  rest_.remove_prefix(std::min(end + 1, rest_.size()));
  CsvRow row{line_++};
  std::string_view left = trimmed(plain);
  if (is_shell_prompt(left)) return row;
  const std::string_view gap = left.find("  ") == std::string_view::npos ? " " : "  ";
  while (!left.empty()) {
    const std::size_t length = std::min(left.find(gap), left.size());
    row.cells.push_back(tidy_cell(left.substr(0, length)));
    left = trimmed(left.substr(length));
  }
  return row;
}

std::string likely_separators(std::string_view text) {
  std::array<std::size_t, 256> counts{};
  bool quoted = false;
  for (const char letter : text) {
    quoted = letter != '\n' && quoted != (letter == '"');
    counts[static_cast<unsigned char>(letter)] += quoted ? 0 : 1;
  }
  std::string separators = "\t;,|";
  std::ranges::stable_sort(separators, std::greater{}, [&](char separator) {
    return counts[static_cast<unsigned char>(separator)];
  });
  return separators;
}

}  // namespace weft
