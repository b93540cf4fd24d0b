// Parses the command line and writes the help. No other file of `weft` includes CLI11, which is
// slow to compile.
#include "tools/cli/command.hpp"

#include <algorithm>
#include <cstddef>
#include <deque>

#include <CLI/CLI.hpp>

#include "base/text.hpp"
#include "tools/cli/source.hpp"

namespace weft {
namespace {

std::string footer_of(const About& about) {
  std::string footer = about.details.empty() ? "" : about.details + "\n\n";
  footer += "Examples:";
  for (const std::string_view example : split(about.examples, "\n")) {
    footer += fmt::format("\n  {}", example);
  }
  return footer;
}

class CommandLine {
 public:
  explicit CommandLine(std::span<const Topic> topics) {
    app_.set_version_flag("--version", "weft " WEFT_VERSION);
    app_.footer(
        "Run `weft help COMMAND` for a command's options and examples.\n"
        "It exits 0 if all is well, 1 if it found a problem, and 2 if it could not run.");
    app_.get_formatter()->column_width(28);
    for (const Topic& topic : topics) {
      for (const auto make : topic.commands) add(app_, topic, make());
    }
  }

  Exit run(std::span<const std::string> typed, Console& console) {
    const auto own = typed.first(std::ranges::find(typed, "--") - typed.begin());
    console.use_json(std::ranges::find(own, "--json") != own.end());
    std::vector<std::string> words = with_command_first(own);
    if (!words.empty() && words.front() == "help")
      return help(std::span{words}.subspan(1), console);
    words.insert(words.end(), typed.begin() + std::ssize(own), typed.end());
    return parse_and_run(words, console);
  }

 private:
  struct Entry {
    std::unique_ptr<Command> command;
    const Topic* topic;
    CLI::App* app;
    Options options;
  };

  Exit parse_and_run(std::span<const std::string> words, Console& console) {
    const auto dashes = std::ranges::find(words, "--");
    const Entry* entry = named_by(words);
    auto end = words.end();
    if (entry != nullptr && entry->options.trailing() != nullptr && dashes != end) {
      entry->options.trailing()->assign(dashes + 1, end);
      end = dashes;
    }
    try {
      app_.parse(std::vector<std::string>(std::reverse_iterator{end}, words.rend()));
    } catch (const CLI::CallForVersion& version) {
      console.line(version.what());
      return Exit::fine;
    } catch (const CLI::CallForHelp&) {
      console.write(app_.help());
      return Exit::fine;
    } catch (const CLI::ParseError& error) {
      refuse(entry, words, error);
    }
    const auto chosen = std::find_if(entries_.rbegin(), entries_.rend(),
                                     [](const Entry& each) { return each.app->parsed(); });
    if (chosen == entries_.rend()) {
      console.write(app_.help());
      return Exit::failed;
    }
    if (is_in_lab() && chosen->topic->needs_real_adapters &&
        !chosen->command->about().needs_no_adapter) {
      refuse_usage("weft " + words.front(),
                   "would use real adapters, because the simulator carries no data",
                   "Run it outside the lab.");
    }
    return chosen->command->run(console);
  }

  // `weft help COMMAND` is `weft COMMAND --help`.
  Exit help(std::span<const std::string> typed, Console& console) {
    std::vector<std::string> words;
    for (const std::string& word : typed) {
      if (word == "help" || word == "--help" || word == "-h" || word == "--json") continue;
      if (word.starts_with('-')) refuse_word(app_, word);
      words.push_back(word);
    }
    const Entry* entry = named_by(words);
    CLI::App& app = entry == nullptr ? app_ : *entry->app;
    if (words.size() > depth_of(app)) refuse_word(app, words[depth_of(app)]);
    words.emplace_back("--help");
    return parse_and_run(words, console);
  }

  // Moves the flags that were typed before a command to after it, where the parser has them.
  [[nodiscard]] std::vector<std::string> with_command_first(
      std::span<const std::string> typed) const {
    std::vector<std::string> words{typed.begin(), typed.end()};
    std::size_t start = 0;
    bool all_known = true;
    for (; start < words.size() && words[start].starts_with('-'); ++start) {
      if (words[start] == "--version") return words;
      const CLI::Option* flag = flag_of_any_command(words[start]);
      all_known = all_known && flag != nullptr;
      const bool has_next_value =
          flag != nullptr && flag->get_items_expected_max() > 0 && flag->check_name(words[start]);
      if (has_next_value && start + 1 < words.size()) ++start;
    }
    if (start == 0) return words;
    // A flag may be mistyped, or take a value in one command and none in another.
    const auto is_command = [&](std::size_t at) {
      return at < words.size() && (words[at] == "help" || named_by(typed.subspan(at)) != nullptr);
    };
    for (std::size_t at = 0; at < words.size() && !is_command(start); ++at) {
      if (is_command(at)) start = at;
    }
    if (start == words.size()) {
      const auto asks_help = [](const std::string& word) {
        return word == "--help" || word == "-h";
      };
      if (!all_known || std::ranges::any_of(words, asks_help)) return words;
      refuse_usage("weft", "needs a command", "`weft help` lists them.");
    }
    const Entry* entry = named_by(typed.subspan(start));
    const auto first = words.begin() + static_cast<std::ptrdiff_t>(start);
    const std::size_t length = entry == nullptr ? 1 : depth_of(*entry->app);
    std::rotate(words.begin(), first, first + static_cast<std::ptrdiff_t>(length));
    return words;
  }

  // The word may hold the flag's value too, as in --ca=mlx5_0 or -P2.
  [[nodiscard]] const CLI::Option* flag_of_any_command(const std::string& word) const {
    const std::string name = word.substr(0, word.starts_with("--") ? word.find('=') : 2);
    for (const Entry& entry : entries_) {
      if (const CLI::Option* flag = entry.app->get_option_no_throw(name)) return flag;
    }
    return nullptr;
  }

  // The number of words after "weft" that name this command.
  static std::size_t depth_of(const CLI::App& app) {
    return app.get_parent() == nullptr ? 0 : 1 + depth_of(*app.get_parent());
  }

  static std::string full_name_of(const CLI::App& app) {
    const CLI::App* parent = app.get_parent();
    return parent == nullptr ? app.get_name() : full_name_of(*parent) + " " + app.get_name();
  }

  void add(CLI::App& parent, const Topic& topic, std::unique_ptr<Command> command) {
    const About about = command->about();
    CLI::App* app = parent.add_subcommand(about.name, about.summary);
    parent.require_subcommand(0, 1);
    app->group(&parent == &app_ ? topic.heading : "Commands");
    app->footer(footer_of(about));
    Entry& entry = entries_.emplace_back(Entry{std::move(command), &topic, app});
    entry.command->declare(entry.options);
    for (const Options::Option& option : entry.options.all()) add(*app, option);
    if (about.takes_json) app->add_flag("--json")->description("Write the result as JSON");
    for (auto& child : entry.command->subcommands()) add(*app, topic, std::move(child));
  }

  static void add(CLI::App& app, const Options::Option& option) {
    if (option.kind.empty() && option.names.starts_with('-')) {
      app.add_flag_callback(option.names, [&option] { option.take(""); }, option.help);
      return;
    }
    const CLI::callback_t take = [&option](const CLI::results_t& values) {
      std::ranges::for_each(values, option.take);
      return true;
    };
    const bool positional = !option.names.starts_with('-');
    CLI::Option* added = app.add_option(option.names, take, option.help);
    added->type_name(positional ? "" : option.kind)->required(option.is_required);
    if (option.repeats) added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    if (option.repeats && positional) added->expected(1, -1)->allow_extra_args();
  }

  // The deepest command that the leading words name.
  [[nodiscard]] const Entry* named_by(std::span<const std::string> words) const {
    const Entry* found = nullptr;
    for (const std::string& word : words) {
      const CLI::App* parent = found == nullptr ? &app_ : found->app;
      const auto next = std::ranges::find_if(entries_, [&](const Entry& entry) {
        return entry.app->get_parent() == parent && entry.app->get_name() == word;
      });
      if (next == entries_.end()) break;
      found = &*next;
    }
    return found;
  }

  [[noreturn]] void refuse(const Entry* entry, std::span<const std::string> words,
                           const CLI::ParseError& error) {
    CLI::App& app = entry == nullptr ? app_ : *entry->app;
    const std::vector<std::string> unparsed = app.remaining();
    if (unparsed.empty() && entry != nullptr) {
      const std::string place = full_name_of(app);
      refuse_usage(place, error.what(), fmt::format("See `{} --help`.", place));
    }
    refuse_word(app, unparsed.empty() ? words.front() : unparsed.front());
  }

  [[noreturn]] static void refuse_word(CLI::App& app, const std::string& typed) {
    std::vector<std::string> known;
    for (const CLI::App* child : app.get_subcommands(nullptr)) known.push_back(child->get_name());
    for (const CLI::Option* option : app.get_options()) known.push_back(option->get_name());

    const std::string place = full_name_of(app);
    std::string cure = fmt::format("See `{} --help`.", place);
    const std::string unknown = typed.substr(0, typed.find('='));
    if (const auto meant = nearest(unknown, known); meant && *meant != unknown) {
      cure = fmt::format("Did you mean {}? {}", *meant, cure);
    }
    refuse_usage(place, fmt::format("does not take \"{}\"", unknown), cure);
  }

  CLI::App app_{"Inspect, diagnose and manage an InfiniBand fabric.", "weft"};
  std::deque<Entry> entries_;  // the parser's callbacks point into these
};

}  // namespace

Exit run_command_line(std::span<const Topic> topics, std::span<const std::string> words,
                      Console& console) {
  try {
    const Exit exit = CommandLine{topics}.run(words, console);
    console.flush();
    return exit;
  } catch (const Error& error) {
    console.fail(error.problem());
  } catch (const std::exception& error) {
    console.fail({.code = "internal",
                  .place = "weft",
                  .fault = fmt::format("failed unexpectedly ({})", error.what()),
                  .cure = "Please report this, with the command line."});
  }
  return Exit::failed;
}

}  // namespace weft
