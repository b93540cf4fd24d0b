// The interface that each command of `weft` implements. A command has a folder under tools/, an
// entry in the table in tools/main.cpp, and a weft_command() line in CMakeLists.txt.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tools/cli/console.hpp"
#include "tools/cli/options.hpp"

namespace weft {

// The exit codes 0, 1 and 2. The lab also passes on the code of the program that it ran.
enum class Exit { fine, problems_found, failed };

struct About {
  std::string name;
  std::string summary;   // one line, with no full stop
  std::string details;   // paragraphs for the command's own --help
  std::string examples;  // whole command lines, one a line
  bool takes_json = true;
  bool needs_no_adapter{};  // though the others of its topic do
};

class Command;
using Commands = std::vector<std::unique_ptr<Command>>;

class Command {
 public:
  virtual ~Command() = default;

  [[nodiscard]] virtual About about() const = 0;
  // Binds options to members, which are filled in before run().
  virtual void declare(Options& /*options*/) {}
  // If the user names one of these, it runs in place of this command.
  [[nodiscard]] virtual Commands subcommands() const { return {}; }
  // Throws Error if it cannot do the job.
  virtual Exit run(Console& console) = 0;
};

template <typename... Each>
Commands make_commands(std::unique_ptr<Each>... each) {
  Commands commands;
  (commands.push_back(std::move(each)), ...);
  return commands;
}

// The commands that `weft --help` lists under one heading.
struct Topic {
  std::string heading;
  std::vector<std::unique_ptr<Command> (*)()> commands;
  bool needs_real_adapters{};  // so the commands are refused inside `weft lab`
};

// Parses the words after the program's name, runs the command that they name, and reports failure.
Exit run_command_line(std::span<const Topic> topics, std::span<const std::string> words,
                      Console& console);

}  // namespace weft
