#include "mad/umad_transport.hpp"
#include "tools/commands.hpp"

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  weft::Console console;
  const weft::Exit exit = weft::run_command_line(weft::all_commands(), words, console);
  return weft::mad::exit_surely(static_cast<int>(exit));
}
