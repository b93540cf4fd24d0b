// A command's output. Results go to standard output, and notes, warnings and progress go to
// standard error. Text is made printable on the way, since node descriptions are untrusted.
#pragma once

#include <cstdio>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ib/json.hpp"
#include "ib/problem.hpp"

namespace weft {

enum class Style { plain, strong, faint, good, warning, bad };

// Text that is made printable, and coloured if colour is on, as it goes out.
struct Styled {
  std::string text;
  Style style{};

  Styled(std::string words, Style how = {}) : text{std::move(words)}, style{how} {}
  Styled(const char* words, Style how = {}) : text{words}, style{how} {}
};

// Aligned columns. A heading that starts with '>' marks a column aligned to the right.
struct TextTable {
  std::vector<std::string> headings;  // none for a table without a heading row
  std::vector<std::vector<Styled>> rows;

  void add(std::vector<Styled> row) { rows.push_back(std::move(row)); }
  // A row of a two-column list of facts. One without a value is left out.
  void add_fact(std::string label, Styled value) {
    if (!value.text.empty()) add({{std::move(label), Style::faint}, std::move(value)});
  }
};

class Console {
 public:
  // Colour is on only for a terminal, and not under NO_COLOR or TERM=dumb.
  explicit Console(std::FILE* out = stdout, std::FILE* err = stderr);

  void use_json(bool wanted) { json_ = wanted; }
  [[nodiscard]] bool wants_json() const { return json_; }
  [[nodiscard]] bool is_terminal() const { return terminal_; }

  // One line, made printable.
  void line(const Styled& text = "");
  void line_of(const std::vector<Styled>& pieces);
  void print(const TextTable& table, std::string_view indent = "");
  void print(const Json& document);
  // Between these two calls, documents are put in a list instead of being printed.
  void gather_documents() { gathered_ = Json::array(); }
  Json take_documents();
  // Writes the text unchanged, so the caller must have made it printable.
  void write(std::string_view text);
  // Throws Error if any output was lost.
  void flush();

  // These go to standard error, so they do not spoil JSON or a dump.
  void note(std::string_view text);
  void warn(const Problem& problem);
  void warn(std::span<const Problem> problems);
  void fail(const Problem& problem);  // but under --json, {"error": …} on standard output
  // Replaces the last progress line. Shown on a terminal only, and wiped by any other output.
  void progress(std::string_view text);
  // False if the answer is not yes, or if there is no terminal to ask on.
  bool confirm(std::string_view question);

  // Printable, and with colour codes if standard output takes them.
  [[nodiscard]] std::string paint(const Styled& text) const;

 private:
  void report(const Styled& label, const Problem& problem);
  void wipe_progress();

  std::FILE* out_;
  std::FILE* err_;
  bool terminal_;
  bool colour_;
  bool json_{};
  std::optional<Json> gathered_;
  bool progress_shown_{};
};

// The columns that printable text takes on a terminal.
std::size_t display_width(std::string_view text);

// The Error for a write that has just failed and set errno.
Error unwritable(std::string place);
// Replaces the file atomically. Throws Error.
void save_file(const std::string& path, std::string_view contents);

}  // namespace weft
