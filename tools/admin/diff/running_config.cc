#include "tools/admin/diff/running_config.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "daemon/rules/keys.h"
#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"

namespace hotkv::admin {
namespace {

absl::StatusOr<ConfigTexts> AskForTexts(ServerLink& link, const std::vector<std::string>& more) {
  std::vector<std::string_view> words = {"CONFIG", "DESCRIBE"};
  words.insert(words.end(), more.begin(), more.end());
  ASSIGN_OR_RETURN(const ReplyValue reply, link.Send(/*slot=*/0, EncodeCommand(words), /*repeatable=*/true));
  ConfigTexts texts;
  for (const ReplyValue& item : reply.items) texts[item[0].text][item[1].text] = item[2].text;
  if (!texts.contains(kSourceKind)) return absl::AbortedError(link.ServerOf(0) + " says: " + reply.text);
  return texts;
}

std::vector<std::string> WordsOf(const Setting& setting, const std::string& text) {
  if (!std::holds_alternative<Setting::List>(setting.type)) return {text};
  return absl::StrSplit(text, ' ', absl::SkipEmpty());
}

// The report may end up in a public log, where even the digest of a short secret is too much.
std::string WithoutDigests(std::string text) {
  for (size_t at = 0; (at = text.find(rules::kDigestMark, at)) != std::string::npos;) {
    text.replace(at, text.find_first_not_of("0123456789abcdef", at + rules::kDigestMark.size()) - at, "(hidden)");
  }
  return text;
}

std::string_view LimiterOfCharge(std::string_view charge) { return charge.substr(charge.find('\n') + 1); }

}  // namespace

absl::StatusOr<RunningConfig> RunningConfig::Ask(ServerLink& link) {
  ASSIGN_OR_RETURN(ConfigTexts texts, AskForTexts(link, {}));
  return RunningConfig(link, std::move(texts));
}

RunningConfig::RunningConfig(ServerLink& link, ConfigTexts texts) : link_(&link), texts_(std::move(texts)) {
  for (const auto& [kind, unused] : DescribeConfig({})) texts_[kind];
  for (const Setting& setting : AllSettings()) {
    const auto text = texts_[kSettingKind].try_emplace(setting.FullName(), setting.Show(settings_)).first;
    setting.Set(settings_, WordsOf(setting, text->second));
  }
}

std::vector<CommandLine::Flag> RunningConfig::flags() const {
  std::vector<CommandLine::Flag> flags;
  for (const Setting& setting : AllSettings()) {
    const auto found = texts_.at(kFlagKind).find(setting.FullName());
    if (found == texts_.at(kFlagKind).end()) continue;
    // A path that is the same for the daemon may be another beside this file.
    const bool is_path = std::holds_alternative<Setting::Path>(setting.type);
    flags.push_back({&setting, WordsOf(setting, setting.Show(settings_)), is_path ? "" : "hotkvd's " + found->second});
  }
  return flags;
}

void RunningConfig::Install(Config& next) const {
  for (const Setting& setting : AllSettings()) {
    const auto written = next.written_paths.find(setting.FullName());
    if (written == next.written_paths.end() || next.flagged.contains(written->first)) continue;
    const std::string path = std::filesystem::path(file()).parent_path() / written->second;
    for (Settings* settings : {&next.settings, &next.asked}) setting.Set(*settings, {path});
  }
}

absl::Status RunningConfig::MarkNewPasswords(const Config& next, TextByName& accounts, Findings& findings) const {
  std::vector<std::string> words;
  for (const DeclaredUser& user : next.users) {
    // A reload reads a variable in the daemon's environment, and not in this one.
    if (const auto variable = next.password_variables.find(user.name); variable != next.password_variables.end()) {
      words.insert(words.end(), {user.name, std::string(kVariableMark) + variable->second});
    } else if (!user.password.empty()) {
      rules::KeyRoom room;
      words.insert(words.end(), {user.name, std::string(rules::DigestKey(user.password, room))});
    }
  }
  ASSIGN_OR_RETURN(ConfigTexts answers, AskForTexts(*link_, words));
  for (const auto& [name, unused] : answers[kPasswordKind]) accounts[name] += kNewPassword;
  for (const auto& [name, unused] : answers[kUnsetKind]) {
    findings.refused.insert(
        fmt::format("{}: the password_env of user {} is not set in hotkvd's environment", next.file, Quoted(name)));
  }
  return absl::OkStatus();
}

absl::Status RunningConfig::Compare(const Config& next, const Settings& wanted, const ReloadPlan& plan,
                                    Findings& findings) const {
  ConfigTexts texts = DescribeConfig(next);
  RETURN_IF_ERROR(MarkNewPasswords(next, texts[kAccountKind], findings));
  for (const std::string kind : {kSettingKind, kAccountKind, kGateKind, kDescriptorKind}) {
    VisitChanges(texts_.at(kind), texts[kind], [&](const std::string& name, std::string before, std::string after) {
      for (std::string* text : {&before, &after}) {
        if (kind == kSettingKind) *text = CommandWord(*text);
        if (kind == kGateKind) *text = WithoutDigests(*text);
      }
      findings.changes.push_back(
          ShowChange((kind == kAccountKind ? "user" : kind) + " " + Quoted(name), before, after));
    });
  }
  for (const auto& [name, text] : texts[kFileKind]) {
    const auto running = texts_.at(kFileKind).find(name);
    if (running != texts_.at(kFileKind).end() && running->second != text) findings.changes.push_back(name);
  }
  for (const Setting& setting : AllSettings()) {
    if (std::ranges::count(plan.awaiting_restart, setting.FullName()) == 0) continue;
    findings.restart.push_back(ShowChange("setting " + Quoted(setting.FullName()), CommandWord(setting.Show(settings_)),
                                          CommandWord(setting.Show(wanted))));
  }
  return absl::OkStatus();
}

std::map<std::string, std::string> RunningConfig::FindStrays(const Config& next) const {
  const TextByName charges = DescribeConfig(next).at(kChargeKind);
  std::set<std::string_view> charged;
  for (const auto& [charge, unused] : charges) charged.insert(LimiterOfCharge(charge));
  std::map<std::string, std::string> strays;
  for (const auto& [charge, unused] : texts_.at(kChargeKind)) {
    if (charges.contains(charge)) continue;
    const std::string_view name = LimiterOfCharge(charge);
    strays[std::string(name)] =
        charged.contains(name) ? "would be charged under other keys" : "would be charged by no gate or descriptor";
  }
  return strays;
}

}  // namespace hotkv::admin
