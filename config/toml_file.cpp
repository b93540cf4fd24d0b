#include "config/toml_file.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include "base/spaces.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace weft::config {
namespace {

// The length of the string or comment that starts the text; 0 if none does.
std::size_t string_or_comment_length(std::string_view text) {
  if (text[0] == '#') return std::min(text.find('\n'), text.size());
  if (text[0] != '"' && text[0] != '\'') return 0;
  const bool many_lines = text.starts_with(std::string(3, text[0]));
  const std::string_view quote = text.substr(0, many_lines ? 3 : 1);
  std::size_t at = quote.size();
  while (at < text.size() && !text.substr(at).starts_with(quote)) {
    if (text[at] == '\n' && !many_lines) return at;
    at += text[at] == '\\' && text[0] == '"' ? 2 : 1;
  }
  at += quote.size();
  while (many_lines && at < text.size() && text[at] == text[0]) ++at;
  return std::min(at, text.size());
}

// toml++ recurses once for each part of a dotted key, and sets no limit on those.
void check_nesting(std::string_view text, const std::string& file) {
  constexpr int deepest = 8;
  int brackets = 0;
  int dots = 0;
  for (std::size_t at = 0; at < text.size();
       at += std::max<std::size_t>(string_or_comment_length(text.substr(at)), 1)) {
    const char letter = text[at];
    if (letter == '[' || letter == '{') ++brackets;
    if (letter == ']' || letter == '}') brackets = std::max(brackets - 1, 0);
    if (letter == '.') ++dots;
    if (letter == '=' || letter == ',' || letter == '\n') dots = 0;
    if (brackets > deepest || dots >= deepest) {
      throw Error{{.code = "config-too-deep",
                   .place = line_place(file, 1 + std::ranges::count(text.substr(0, at), '\n')),
                   .fault = fmt::format("nests deeper than the limit of {} levels", deepest),
                   .cure = "Check that this is the right file."}};
    }
  }
}

// Text that was copied from a web page has no-break spaces, which TOML allows only in strings.
std::string with_plain_spaces_outside_strings(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const std::size_t kept = string_or_comment_length(text);
    const std::size_t space = unusual_space_length(text);
    const std::size_t length = std::max<std::size_t>({kept, space, 1});
    plain += space > 0 ? " " : text.substr(0, length);
    text.remove_prefix(length);
  }
  return plain;
}

Error toml_syntax_error(const toml::parse_error& error, std::string_view text,
                        const std::string& file) {
  const std::size_t number = error.source().begin.line;
  const std::vector<std::string_view> lines = lines_of(text);
  const std::string line = number - 1 < lines.size() ? lower_case(lines[number - 1]) : "";
  Problem problem{.code = "config-syntax",
                  .place = line_place(file, number),
                  .fault = "is not valid TOML",
                  .cure = "Write key = value, with text and durations in quotes."};
  if (line.find_first_of("=[]\"'") == std::string::npos) {
    problem.cure += " If this line is a banner or a note, put # in front of it.";
  }
  // toml++ has no error codes. This only picks the wording.
  if (error.description().find("64 bits") != std::string_view::npos) {
    problem.fault = "has a number that is too large for TOML";
    problem.cure = "Put it in quotes.";
  } else if (line.find("key") == std::string::npos && line.find("secret") == std::string::npos) {
    // The parser quotes what it saw, which must not be a key or the secret.
    problem.fault += fmt::format(" ({})", error.description());
  }
  return Error{problem};
}

std::string scalar_text(const toml::node& node, const Setting& setting) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* whole = node.as_integer()) {
    const bool hex = whole->flags() == toml::value_flags::format_as_hexadecimal;
    return hex ? fmt::format("{:#x}", whole->get()) : std::to_string(whole->get());
  }
  throw Error{
      {.code = "config-bad-value",
       .place = setting.place,
       .fault = fmt::format("{} has a kind of value that no key takes", excerpt(setting.key)),
       .cure = "Give text, a number, true or false, or a flat list of those."}};
}

std::string value_text(const toml::node& node, const Setting& setting) {
  const toml::array* list = node.as_array();
  if (list == nullptr) return scalar_text(node, setting);
  std::vector<std::string> items;
  for (const toml::node& item : *list) items.push_back(scalar_text(item, setting));
  return fmt::format("{}", fmt::join(items, ","));
}

void flatten(const toml::table& table, const std::string& stem, const std::string& file,
             Section& section) {
  for (const auto& [key, node] : table) {
    const std::string name = stem + lower_case(key.str());
    const std::string place = line_place(file, key.source().begin.line);
    if (const toml::table* inner = node.as_table()) {
      flatten(*inner, name + '.', file, section);
    } else if (node.is_array_of_tables()) {
      for (const toml::node& item : *node.as_array()) {
        section.sections.push_back({name, line_place(file, item.source().begin.line)});
        flatten(*item.as_table(), "", file, section.sections.back());
      }
    } else {
      Setting setting{.key = name, .place = place};
      setting.value = value_text(node, setting);
      section.settings.push_back(std::move(setting));
    }
  }
}

}  // namespace

void Section::expect(const std::vector<std::string>& names, std::string_view required) const {
  const auto check = [&](const std::string& key, const std::string& where) {
    if (std::ranges::find(names, key) != names.end()) return;
    throw Error{
        {.code = "config-unknown-key",
         .place = where,
         .fault = fmt::format("has the unknown key {} in [[{}]]", excerpt(key), name),
         .cure = suggestion(key, names, fmt::format("It takes: {}.", fmt::join(names, ", ")))}};
  };
  for (const Setting& setting : settings) check(setting.key, setting.place);
  for (const Section& section : sections) check("[[" + section.name + "]]", section.place);
  if (find(required) == nullptr) {
    throw Error{{.code = "config-missing-key",
                 .place = place,
                 .fault = fmt::format("[[{}]] has no {}", name, required),
                 .cure = "Add it."}};
  }
}

const Setting* Section::find(std::string_view key) const {
  const auto found = std::ranges::find(settings, key, &Setting::key);
  return found == settings.end() ? nullptr : &*found;
}

Section read_toml(std::string_view saved, const std::string& file) {
  const std::string text = with_plain_spaces_outside_strings(saved);
  check_nesting(text, file);
  Section whole{.place = file};
  try {
    flatten(toml::parse(text), "", file, whole);
  } catch (const toml::parse_error& error) {
    throw toml_syntax_error(error, text, file);
  }
  return whole;
}

}  // namespace weft::config
