#include "fabric/formats/json_outline.hpp"

#include <algorithm>
#include <string>

#include "base/spaces.hpp"
#include "fabric/formats/saved_text.hpp"

namespace weft {
namespace {

// A switch with 254 ports has about 12,000 values.
constexpr std::size_t most_values_in_piece = 32'768;
constexpr std::size_t most_head_fields = 64;
constexpr std::size_t most_bytes_in_piece = 4UL << 20;

}  // namespace

JsonOutline::JsonOutline(std::string_view text, std::size_t start, std::size_t most_nodes)
    : text_{text}, at_{start} {
  expect('{');
  for (std::size_t fields = 0; !take('}'); ++fields) {
    if (fields > 0) expect(',');
    if (fields == most_head_fields) throw JsonError{"has more fields than any dump of Weft's"};
    skip_blanks();
    if (!text_.substr(at_).starts_with('"')) refuse();
    const Json key = parse(take_value());
    const JsonReader reader{key};
    const std::string& word = reader.text();
    expect(':');
    if (word == "nodes" && take('[')) {
      head_.set(word, Json::array());
      if (!take_nodes(most_nodes)) return;
    } else {
      head_.set(word, parse(take_value()));
    }
  }
  // A prompt or a Markdown fence may follow on a line of its own, but no more JSON.
  const std::size_t end = at_;
  skip_blanks();
  if (at_ == text_.size()) return;
  const bool on_same_line = text_.substr(end, at_ - end).find('\n') == std::string_view::npos;
  if (on_same_line || text_[at_] == '{') refuse();
}

bool JsonOutline::take_nodes(std::size_t most) {
  for (bool first = true; !take(']'); first = false) {
    if (!first) expect(',');
    nodes_.push_back(take_value());
    if (nodes_.size() > most) return false;
  }
  return true;
}

void JsonOutline::skip_blanks() {
  while (at_ < text_.size()) {
    const bool is_blank = text_[at_] == ' ' || text_[at_] == '\n' || text_[at_] == '\t';
    const std::size_t length = is_blank ? 1 : unusual_space_length(text_.substr(at_));
    if (length == 0) return;
    at_ += length;
  }
}

bool JsonOutline::take(char mark) {
  skip_blanks();
  if (at_ == text_.size() || text_[at_] != mark) return false;
  ++at_;
  return true;
}

void JsonOutline::expect(char mark) {
  if (!take(mark)) refuse();
}

// Up to the next comma, colon or closing bracket that is not inside the value.
std::string_view JsonOutline::take_value() {
  skip_blanks();
  const std::size_t start = at_;
  std::size_t depth = 0;
  std::size_t values = 0;
  bool in_string = false;
  for (; at_ < text_.size(); ++at_) {
    const char letter = text_[at_];
    if (in_string && letter == '\\' && at_ + 1 < text_.size()) ++at_;
    if (letter == '"') in_string = !in_string;
    const bool closes = !in_string && (letter == '}' || letter == ']');
    const bool separates = !in_string && (letter == ',' || letter == ':');
    if (depth == 0 && (closes || separates)) break;
    if (closes) --depth;
    if (!in_string && (letter == '{' || letter == '[')) ++depth;
    if (separates && letter == ',') ++values;
    if (values > most_values_in_piece || at_ - start > most_bytes_in_piece) {
      // A missing quote or bracket is the likelier cause, and has a line.
      try {
        static_cast<void>(parse(text_.substr(start, at_ - start)));
      } catch (const JsonError& error) {
        if (!error.truncated) throw;
      }
      throw JsonError{"has a value that is larger than any in a dump of Weft's", line_at(start)};
    }
  }
  const std::string_view piece = text_.substr(start, at_ - start);
  if (at_ == text_.size()) static_cast<void>(parse(piece));
  if (piece.empty()) refuse();
  return piece;
}

Json JsonOutline::parse(std::string_view piece) const try {
  const auto is_plain = [](char letter) { return letter != '\t' && (letter & 0x80) == 0; };
  if (std::ranges::all_of(piece, is_plain)) return Json::parse(piece);
  std::string plain = with_plain_spaces(piece);
  std::ranges::replace(plain, '\t', ' ');
  return Json::parse(plain);
} catch (JsonError& error) {
  if (error.line != 0) error.line += line_at(piece.data() - text_.data()) - 1;
  throw;
}

std::size_t JsonOutline::line_at(std::size_t offset) const {
  return std::ranges::count(text_.substr(0, offset), '\n') + 1;
}

void JsonOutline::refuse() const {
  // A fault inside a node puts the outline out of step, and shows only here.
  for (const std::string_view node : nodes_) static_cast<void>(parse(node));
  if (at_ == text_.size()) {
    throw JsonError{.fault = "is truncated: its JSON does not end", .truncated = true};
  }
  throw JsonError{"is not JSON", line_at(at_)};
}

}  // namespace weft
