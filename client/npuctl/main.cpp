#include <CLI/CLI.hpp>
#include <iostream>

#include "client/npuctl/status.h"

int main(int argc, char** argv) try {
  CLI::App app("Looks at the npud daemon at NPUD_ADDRESS, or else in the usual places.", "npuctl");
  app.set_version_flag("--version", "npuctl " NPUD_VERSION);
  app.require_subcommand(1);

  bool json = false;
  app.add_subcommand("status", "Show the devices, the pool, the models and the clients")
      ->callback([&] { std::cout << npud::npuctl::Status(json); })
      ->add_flag("--json", json, "Print JSON");

  CLI11_PARSE(app, argc, argv);
  return std::cout.flush() ? 0 : 1;
} catch (const std::exception& exception) {
  std::cerr << "npuctl: " << exception.what() << '\n';
  return 1;
}
