#include "tools/cli/console.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include <sys/stat.h>
#include <unistd.h>

#include "base/process.hpp"
#include "base/text.hpp"

namespace weft {
namespace {

bool is_a_terminal(std::FILE* file) { return isatty(fileno(file)) == 1; }

bool takes_colour(std::FILE* file) {
  return is_a_terminal(file) && environment_value("NO_COLOR").empty() &&
         environment_value("TERM") != "dumb";
}

std::string painted(const Styled& text, bool colour) {
  constexpr std::array<std::string_view, 6> codes{"", "1", "2", "32", "33", "1;31"};
  std::string safe = printable(text.text);
  if (!colour || text.style == Style::plain || safe.empty()) return safe;
  return fmt::format("\x1b[{}m{}\x1b[0m", codes[raw(text.style)], safe);
}

bool put(std::FILE* file, std::string_view text) {
  return text.empty() || std::fwrite(text.data(), 1, text.size(), file) == text.size();
}

bool write_whole(const std::string& path, const char* mode, std::string_view contents) {
  std::FILE* file = std::fopen(path.c_str(), mode);
  if (file == nullptr) return false;
  const bool written = put(file, contents);
  return std::fclose(file) == 0 && written;
}

}  // namespace

Console::Console(std::FILE* out, std::FILE* err)
    : out_{out}, err_{err}, terminal_{is_a_terminal(out)}, colour_{takes_colour(out)} {}

std::string Console::paint(const Styled& text) const { return painted(text, colour_); }

void Console::write(std::string_view text) {
  wipe_progress();
  put(out_, text);
}

void Console::line(const Styled& text) { write(paint(text) + '\n'); }

void Console::line_of(const std::vector<Styled>& pieces) {
  for (const Styled& piece : pieces) write(paint(piece));
  write("\n");
}

void Console::print(const Json& document) {
  if (!gathered_) return write(document.indented() + '\n');
  gathered_->push(document);
}

Json Console::take_documents() {
  Json documents = gathered_ ? *gathered_ : Json::array();
  gathered_.reset();
  return documents;
}

void Console::print(const TextTable& table, std::string_view indent) {
  std::vector<Styled> headings;
  for (const std::string& heading : table.headings) {
    headings.emplace_back(heading.substr(heading.starts_with('>') ? 1 : 0), Style::strong);
  }
  std::vector<std::size_t> widths;
  const auto measure = [&](const std::vector<Styled>& row) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], display_width(printable(row[i].text)));
    }
  };
  const auto show = [&](const std::vector<Styled>& row) {
    std::string text{indent};
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - display_width(printable(row[i].text)), ' ');
      const bool to_the_right = i < table.headings.size() && table.headings[i].starts_with('>');
      text += (to_the_right ? padding + paint(row[i]) : paint(row[i]) + padding) + "  ";
    }
    write(text.erase(text.find_last_not_of(' ') + 1) + '\n');
  };
  measure(headings);
  std::ranges::for_each(table.rows, measure);
  if (!headings.empty()) show(headings);
  std::ranges::for_each(table.rows, show);
}

void Console::flush() {
  wipe_progress();
  if (std::fflush(out_) != 0 || std::ferror(out_) != 0) throw unwritable("standard output");
}

void Console::note(std::string_view text) {
  wipe_progress();
  std::fflush(out_);
  put(err_, printable(text) + '\n');
}

void Console::report(const Styled& label, const Problem& problem) {
  wipe_progress();
  std::fflush(out_);
  const std::string what = to_string(Problem{.place = problem.place, .fault = problem.fault});
  put(err_, fmt::format("{} {}\n", painted(label, takes_colour(err_)), what));
  if (!problem.cure.empty()) put(err_, fmt::format("  {}\n", printable(problem.cure)));
}

void Console::warn(const Problem& problem) { report({"warning:", Style::warning}, problem); }

void Console::warn(std::span<const Problem> problems) {
  for (const Problem& problem : problems) warn(problem);
}

void Console::fail(const Problem& problem) {
  const bool output_works = std::ferror(out_) == 0;
  if (json_ && output_works) {
    print(Json{{"error", problem}});
  } else {
    report({"error:", Style::bad}, problem);
  }
}

void Console::progress(std::string_view text) {
  if (!takes_colour(err_)) return;
  put(err_, fmt::format("\r{}\x1b[K", printable(text)));
  progress_shown_ = true;
}

void Console::wipe_progress() {
  if (std::exchange(progress_shown_, false)) put(err_, "\r\x1b[K");
}

bool Console::confirm(std::string_view question) {
  if (!is_a_terminal(stdin)) return false;
  flush();
  put(err_, printable(question) + " [y/N] ");
  std::array<char, 16> typed{};
  if (std::fgets(typed.data(), typed.size(), stdin) == nullptr) return false;
  const std::string answer = lower_case(trimmed(typed.data()));
  return answer == "y" || answer == "yes";
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool continues = (byte & 0xC0) == 0x80;
    const bool east_asian_or_emoji = (byte >= 0xE3 && byte <= 0xED) || byte >= 0xF0;
    width += continues ? 0 : east_asian_or_emoji ? 2 : 1;
  }
  return width;
}

Error unwritable(std::string place) {
  return Error{{"file-unwritable", std::move(place),
                fmt::format("cannot be written ({})", std::strerror(errno)),
                "Check the path, its permissions and the free space."}};
}

void save_file(const std::string& path, std::string_view contents) {
  // A device, a pipe or a link is written through, not replaced.
  if (struct stat found{}; lstat(path.c_str(), &found) == 0 && !S_ISREG(found.st_mode)) {
    if (!write_whole(path, "we", contents)) throw unwritable(path);
    return;
  }
  const std::string draft = fmt::format("{}.{}.part", path, getpid());
  if (!write_whole(draft, "wxe", contents) || std::rename(draft.c_str(), path.c_str()) != 0) {
    const Error error = unwritable(path);
    std::remove(draft.c_str());
    throw Error{error};
  }
}

}  // namespace weft
