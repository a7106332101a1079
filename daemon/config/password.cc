#include "daemon/config/password.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "limiter/base/text.h"
#include "storage/file.h"

namespace hotkv {
namespace {

constexpr size_t kMaxPasswordBytes = 1024;

bool LooksLikeVariableName(std::string_view text) {
  return !text.empty() && (text.front() < '0' || text.front() > '9') &&
         text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == std::string_view::npos;
}

// Whether a shell or a template engine was probably meant to fill it in.
bool LooksLikePlaceholder(std::string_view text) {
  const auto encloses = [text](std::string_view opening, std::string_view closing) {
    return text.find(closing, text.find(opening)) != std::string_view::npos;
  };
  return encloses("${", "}") || encloses("$(", ")") || encloses("{{", "}}") ||
         (text.starts_with('$') && LooksLikeVariableName(text.substr(1)));
}

std::optional<std::string> ReadWrittenPassword(const TableReader& table) {
  std::string password = table.Text("password").value();
  if (Trimmed(password).starts_with("${") && Trimmed(password).ends_with('}')) {
    table.Fail("password",
               "variables are not expanded, so this very text would be the password: "
               R"(write password_env = "NAME" to read it from the environment)");
  }
  return password;
}

std::optional<std::string> ReadPasswordFile(const TableReader& table) {
  const std::string path = table.Path("password_file").value();
  const absl::StatusOr<std::string> text = ReadSmallFile(path);
  if (!text.ok()) {
    table.FailUnlessExcused(Missing::kFile, "password_file", std::string(text.status().message()));
    return std::nullopt;
  }
  const std::string_view password = SecretIn(*text);
  if (password.find_first_of(std::string_view("\r\n\0", 3)) != std::string_view::npos) {
    table.Fail("password_file", path + " must hold one line of UTF-8 text");
  }
  return std::string(password);
}

std::optional<std::string> ReadPasswordVariable(const TableReader& table) {
  const std::string name = table.Text("password_env").value();
  if (name.empty() || name.find_first_of(std::string_view("${}= \0", 6)) != std::string::npos) {
    table.Fail("password_env", R"(must be a variable's name alone, such as "HOTKV_PASSWORD")");
  }
  const char* value = std::getenv(name.c_str());
  if (value == nullptr) {
    // Anything else might be the password itself, written under the wrong key.
    const std::string shown = LooksLikeVariableName(name) ? Quoted(name) : "that it names";
    table.FailUnlessExcused(Missing::kVariable, "password_env", "the environment variable " + shown + " is not set");
    return std::nullopt;
  }
  return value;
}

struct PasswordSource {
  std::string_view key;
  std::optional<std::string> (*read)(const TableReader&);
};

constexpr auto kPasswordSources = std::to_array<PasswordSource>(
    {{"password", ReadWrittenPassword}, {"password_file", ReadPasswordFile}, {"password_env", ReadPasswordVariable}});

}  // namespace

std::string_view SecretIn(std::string_view file) {
  constexpr std::string_view kLineEnds = "\r\n";
  constexpr std::string_view kBlanks = " \t\r\n";
  file = WithoutByteOrderMark(file);
  file = file.substr(0, file.find_first_of(kLineEnds, file.find_last_not_of(kBlanks) + 1));
  return file.substr(file.find_last_of(kLineEnds, file.find_first_not_of(kBlanks)) + 1);
}

std::string ReadPassword(const TableReader& table) {
  const auto is_given = [&table](const PasswordSource& source) { return table.Has(source.key); };
  if (std::ranges::count_if(kPasswordSources, is_given) != 1) {
    table.Fail("password", "give either password or password_file or password_env, and only one of them");
  }
  const PasswordSource& source = *std::ranges::find_if(kPasswordSources, is_given);
  std::optional<std::string> found = source.read(table);
  if (!found) return "";
  std::string password = *std::move(found);
  if (password.empty() || password.size() > kMaxPasswordBytes) {
    table.Fail(source.key, fmt::format("a password must have 1 to {} bytes", kMaxPasswordBytes));
  }
  if (Trimmed(password) != password) {
    table.Warn(source.key, "the password has spaces around it, and clients have to send them too");
  }
  if (LooksLikePlaceholder(password)) {
    table.Warn(source.key, "the password looks like a placeholder, but nothing is expanded: that very text is used");
  }
  return password;
}

}  // namespace hotkv
