// What a command of `weft` is. Each lives in a file or folder of its own under tools/, and is
// named once in tools/commands.hpp and once in tools/commands.cpp.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tools/cli/console.hpp"
#include "tools/cli/options.hpp"

namespace weft {

// `weft lab -- COMMAND` passes on other values too.
enum class Exit { fine, bad_news, failed };

// The heading under which `weft --help` lists a command.
enum class Topic { look, diagnose, daemon, data_plane, offline };

struct About {
  std::string name;
  Topic topic{};
  std::string summary;   // one line, with no full stop
  std::string details;   // paragraphs for the command's own --help
  std::string examples;  // whole command lines, one a line
  bool reports = true;   // takes --json
};

class Command;
using Commands = std::vector<std::unique_ptr<Command>>;

class Command {
 public:
  Command() = default;
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  virtual ~Command() = default;

  [[nodiscard]] virtual About about() const = 0;
  // Binds options to members, which are filled in before run().
  virtual void declare(Options& options) = 0;
  // If the user names one of these, it runs in place of this command.
  [[nodiscard]] virtual Commands subcommands() const { return {}; }
  // Throws Error if it cannot do the job.
  virtual Exit run(Console& console) = 0;
};

// Parses the words after the program's name, runs the command that they name, and reports failure.
Exit run_command_line(Commands commands, std::span<const std::string> words, Console& console);

}  // namespace weft
