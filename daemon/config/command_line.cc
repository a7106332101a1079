#include "daemon/config/command_line.h"

#include <CLI/CLI.hpp>
#include <array>
#include <iostream>

#include "daemon/config/environment.h"

namespace hotkv {
namespace {

std::string ValueName(const Setting& setting) {
  if (const auto* choice = std::get_if<Setting::Choice>(&setting.type)) return choice->choices.JoinNames("|");
  constexpr std::array kByType = {"true|false", "N", "SIZE", "TIME", "", "PATH", "TEXT", "ADDRESS"};
  static_assert(kByType.size() == std::variant_size_v<decltype(Setting::type)>);
  return kByType.at(setting.type.index());
}

void AddFlag(CLI::App& app, const Setting& setting, CommandLine& line) {
  const auto take = [&setting, &line](const std::vector<std::string>& words) {
    Settings trial;
    if (const auto fault = setting.Set(trial, words)) throw CLI::ValidationError(std::string(setting.flag), *fault);
    line.flags.push_back({&setting, words});
  };
  const std::string flag(setting.flag);
  const std::string fallback = setting.Show(Settings());
  const std::string help = std::string(setting.help) + (fallback.empty() ? "" : " (default: " + fallback + ")");
  CLI::Option* option = std::holds_alternative<Setting::List>(setting.type)
                            ? app.add_option_function<std::vector<std::string>>(flag, take, help)->delimiter(',')
                            : app.add_option_function<std::string>(
                                     flag, [take](const std::string& word) { take({word}); }, help)
                                  ->take_last();
  option->type_name(ValueName(setting));
}

}  // namespace

std::variant<CommandLine, ExitCode> ReadCommandLine(int argc, const char* const* argv) {
  CommandLine line;
  CLI::App app("A rate limiter that speaks the Redis protocol and keeps its state on disk.", "hotkvd");
  app.set_version_flag("--version", "hotkvd " HOTKV_VERSION, "Print the version and exit");
  app.add_option("--config", line.config_file, "TOML file with settings, limiters and users")
      ->type_name("FILE")
      ->take_last();
  app.add_flag("--check-config", line.check_config, "Validate the config and exit");
  for (const Setting& setting : AllSettings()) {
    if (!setting.flag.empty()) AddFlag(app, setting, line);
  }
  app.footer(
      "Each flag can also be set in the environment: --max-memory is HOTKV_MAX_MEMORY.\n"
      "Flags win over the environment, and that wins over the config file.\n"
      "SIGHUP reloads the file; SIGTERM and SIGINT save everything and exit.\n"
      "Exit codes: 0 done, 1 could not start or could not save, 2 bad flags or config.");
  try {
    app.parse(argc, argv);
    if (const Complaint fault = AddEnvironment(line)) throw CLI::ValidationError(*fault);
    if (line.check_config && line.config_file.empty()) throw CLI::RequiresError("--check-config", "--config");
  } catch (const CLI::Success& request) {
    app.exit(request);
    return kExitOk;
  } catch (const CLI::ParseError& error) {
    std::cerr << "hotkvd: " << error.what() << " (see --help)\n";
    return kExitUsage;
  }
  return line;
}

}  // namespace hotkv
