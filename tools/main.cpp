#include "tools/commands.hpp"

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  weft::Console console;
  return static_cast<int>(weft::run_command_line(weft::all_commands(), words, console));
}
