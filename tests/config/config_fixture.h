#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "daemon/config/config_file.h"
#include "tests/support/files.h"

namespace hotkv::test {

// Each lacks its last required key, which a test adds on line 4. The gate is whole.
inline const std::string kLimiterTable = "[[limiter]]\nname = 'a'\nlimit = 1\n";
inline const std::string kUserTable = "[[user]]\nname = 'u'\nrole = 'app'\n";
inline const std::string kGateTable = "[[gate]]\nname = 'g'\nlimiters = 'a'\n";

class ConfigFile : public testing::Test {
 protected:
  absl::StatusOr<Config> Load(const std::string& text, std::vector<const char*> flags = {}) {
    const std::string file = WriteFile(dir / "c.toml", text);
    flags.insert(flags.begin(), {"hotkvd", "--config", file.c_str()});
    return LoadConfig(std::get<CommandLine>(ReadCommandLine(static_cast<int>(flags.size()), flags.data())));
  }
  std::string ErrorOf(const std::string& text) { return FromFileName(std::string(Load(text).status().message())); }
  // One on each line.
  std::string WarningsOf(const std::string& text, const std::vector<const char*>& flags = {}) {
    const Config config = Load(text, flags).value();
    std::string lines;
    for (const std::string& warning : config.warnings) lines += FromFileName(warning) + "\n";
    return lines;
  }

  TempDir dir;

 private:
  std::string FromFileName(const std::string& message) const {
    return message.starts_with(dir.path()) ? message.substr(dir.path().size() + 1) : message;
  }
};

}  // namespace hotkv::test
