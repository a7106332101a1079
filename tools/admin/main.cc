// hotkv-admin's command line.
#include <absl/strings/numbers.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <exception>
#include <functional>
#include <string>

#include "daemon/config/flag_variable.h"
#include "daemon/net/server_url.h"
#include "limiter/base/text.h"
#include "limiter/partition.h"
#include "limiter/time/moment.h"
#include "storage/inheritance.h"
#include "tools/admin/commands.h"
#include "tools/admin/console.h"

namespace hotkv::admin {
namespace {

enum ExitCode : uint8_t {
  kDone = 0,
  kFailed = 1,
  kBadUsage = 2,
  kDamaged = 3,
  kTaken = 4,
  kTooNew = 5,
  kGone = 6,
  kChanges = 7,
  kRefused = 8
};

constexpr const char* kOverview = R"(Examples:
  hotkv-admin dump --data-dir /var/lib/hotkvd --output backup.jsonl
  hotkv-admin restore backup.jsonl --data-dir /var/lib/hotkvd --force
  hotkv-admin info --data-dir /var/lib/hotkvd

copy, import, events and ping need a running hotkvd, and a restore of a whole store a stopped one.
'hotkv-admin COMMAND --help' lists a command's options.

Exit codes:
  0  done
  1  failed, for example: no such directory or limiter, no permission, disk full
  2  the command line is wrong
  3  the store or the dump is damaged, or the table has bad rows
  4  the directory is in use, or restore found a store there and had no --force
  5  the store or the dump has a newer format
  6  the receiver of webhooks wants no more
  7  diff: the file would change something
  8  diff: the file, or a part of it, would be refused)";

constexpr const char* kDumpExamples = R"(Examples:
  hotkv-admin dump --data-dir /var/lib/hotkvd --output backup.jsonl
  hotkv-admin dump --data-dir /var/lib/hotkvd --limiter api | jq 'select(.used > 90)'
  REDISCLI_AUTH=password hotkv-admin dump --url rediss://backup@limits.example.com:6380 --output backup.jsonl
  hotkv-admin dump --url redis://127.0.0.1:6379 --prefix '{hotkv}' --output backup.jsonl)";

constexpr const char* kRestoreExamples = R"(Examples:
  hotkv-admin restore backup.jsonl --data-dir /var/lib/hotkvd
  zcat backup.jsonl.gz | hotkv-admin restore - --data-dir /var/lib/hotkvd --force
  hotkv-admin restore backup.jsonl --data-dir /var/lib/hotkvd --limiter monthly --as monthly.before
  hotkv-admin restore backup.jsonl --url redis://127.0.0.1:6379)";

constexpr const char* kCopyExamples = R"(Example:
  hotkv-admin copy api requests --data-dir /var/lib/hotkvd

Run it again once the clients use the new limiter. It then adds only what has come since.)";

constexpr const char* kImportExamples = R"(Example:
  hotkv-admin import customers.csv --limiter monthly,burst --data-dir /var/lib/hotkvd

The table has a column headed key, and any of plan, limit and anchor. A blank cell changes nothing, and the word
default takes the key's own plan, limit or anchor away.)";

constexpr const char* kUsageExamples = R"(Examples:
  hotkv-admin usage --data-dir /var/lib/hotkvd --limiter monthly --period 1 --output last-month.csv
  hotkv-admin usage --data-dir /var/lib/hotkvd --limiter monthly --from 2031-01-30 --to 2031-01-31
  hotkv-admin usage --data-dir /var/lib/hotkvd --limiter monthly --above 80 --format jsonl | jq -r .key)";

constexpr const char* kDiffExamples = R"(Examples:
  hotkv-admin diff new.toml --data-dir /var/lib/hotkvd
  REDISCLI_AUTH=password hotkv-admin diff hotkv.toml --url rediss://deploy@limits.example.com:6380

It changes nothing. It exits with 0 for no change, 7 for a change and 8 for a refusal.)";

constexpr const char* kEventsExamples = R"(Examples:
  hotkv-admin events --key acme --since 2h
  hotkv-admin events --type denied --follow --since 0s | jq -r .key
  hotkv-admin events --type threshold --follow --post https://example.com/hooks --secret-file secret --cursor-file cursor)";

constexpr const char* kPingExamples = R"(Examples:
  hotkv-admin ping
  hotkv-admin ping --data-dir /var/lib/hotkvd
  hotkv-admin ping --url redis://10.0.0.5:6379)";

ExitCode ExitCodeOf(const absl::Status& status) {
  if (status.ok()) return kDone;
  if (absl::IsDataLoss(status)) return kDamaged;
  if (absl::IsUnavailable(status) || absl::IsAlreadyExists(status)) return kTaken;
  if (absl::IsCancelled(status)) return kGone;
  return absl::IsUnimplemented(status) ? kTooNew : kFailed;
}

// For a number from 0 up, which `unit` may follow. CLI11 alone would read 010 as 8.
CLI::Validator WholeNumber(const std::string& expected, std::string_view unit = "") {
  const auto check = [expected, unit](std::string& text) -> std::string {
    const std::string digits = text.ends_with(unit) ? text.substr(0, text.size() - unit.size()) : text;
    int64_t number = 0;
    if (!absl::SimpleAtoi(digits, &number) || number < 0) return Quoted(text) + " is not " + expected;
    text = std::to_string(number);
    return "";
  };
  return {check, ""};
}

std::string FindUrlFault(const std::string& text) { return std::string(ParseServerUrl(text).status().message()); }

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "hotkv-admin " HOTKV_VERSION);
    app_.require_subcommand(1);

    CLI::App* dump =
        Add("dump", "Write limiters and usage as JSON Lines", kDumpExamples, [this] { return Dump(common_, dump_); });
    AddOutput(*dump, dump_.output);
    dump->add_option("--limiter", dump_.limiters, "Only this limiter; may be repeated")
        ->option_text("NAME")
        ->allow_extra_args(false);
    dump->add_flag("--definitions-only", dump_.definitions_only, "Only policies, overrides and assignments");
    dump->add_flag("--without-assignments", dump_.without_assignments, "For a store whose keys are damaged")
        ->needs("--definitions-only");
    dump->add_flag("--skip-damaged", dump_.skips_damage, "Leave out the cold keys that cannot be read, and count them");
    AddUrl(*dump)->excludes("--skip-damaged")->excludes("--without-assignments");

    AddRestore();
    AddCopy();
    AddImport();
    AddUsage();
    AddDiff();
    Add("compact", "Purge what has expired or was dropped, and give the space back",
        "Example:\n  hotkv-admin compact --data-dir /var/lib/hotkvd", [this] { return Compact(common_); });
    Add("verify", "Check every checksum and record, and change nothing",
        "Example:\n  hotkv-admin verify --data-dir /var/lib/hotkvd", [this] { return Verify(common_); });
    Add("info", "Show the store's format, sizes and limiters",
        "Example:\n  hotkv-admin info --data-dir /var/lib/hotkvd --json | jq '.limiters[].keys'",
        [this] { return Info(common_, as_json_); })
        ->add_flag("--json", as_json_, "One JSON object, for scripts");
    AddEvents();
    AddPing();
    app_.footer(kOverview);
  }

  int Run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& help) {
      return app_.exit(help);
    } catch (const CLI::ParseError& error) {
      Warn(Explain(error) + "\nTry 'hotkv-admin --help'.");
      return kBadUsage;
    }
    const absl::Status status = command_();
    if (!status.ok()) Warn(std::string(status.message()));
    return status.ok() ? success_ : ExitCodeOf(status);
  }

 private:
  CLI::App* Add(const char* name, const char* summary, const char* examples, std::function<absl::Status()> run) {
    CLI::App* command = app_.add_subcommand(name, summary)->footer(examples);
    command->callback([this, run = std::move(run)] { command_ = run; });
    command->add_option("-d,--data-dir", common_.data_dir, "hotkvd's data directory (default: $HOTKV_DATA_DIR)")
        ->option_text("DIR")
        ->check(not_empty_);
    command->parse_complete_callback([this, command] {
      if (!common_.server.url.empty() || !common_.data_dir.empty()) return;
      common_.data_dir = ReadFlagVariable("--data-dir").value_or("");
      const bool takes_url = command->get_option_no_throw("--url") != nullptr;
      if (common_.data_dir.empty()) throw CLI::RequiredError(takes_url ? "--data-dir or --url" : "--data-dir");
    });
    command->add_option("--memory", common_.memory_bytes, "For the keys held at one time (default 64MB)")
        ->option_text("SIZE")
        ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false))
        ->check(CLI::Range(size_t{64} << 10, size_t{1} << 40));
    return command;
  }

  void AddOutput(CLI::App& command, std::string& path) {
    command.add_option("-o,--output", path, "Write to this file instead of standard output")
        ->option_text("FILE")
        ->check(not_empty_);
  }

  void AddRestore() {
    CLI::App* restore = Add("restore", "Build a store from a dump, or replace one limiter, all or nothing",
                            kRestoreExamples, [this] { return Restore(common_, restore_); });
    restore->add_option("FILE", restore_.input, "The dump, or - for standard input")->required()->option_text(" ");
    restore
        ->add_option("--limiter", restore_.limiters,
                     "Replace only this limiter, also while hotkvd runs; may be repeated")
        ->option_text("NAME")
        ->allow_extra_args(false);
    restore->add_option("--as", restore_.new_name, "Give it this name")
        ->option_text("NEW")
        ->check([restore](const std::string& name) {
          if (restore->count("--limiter") != 1) return "it needs exactly one --limiter";
          return name.empty() || name.size() > kMaxNameBytes ? "a name has 1 to 256 bytes" : "";
        });
    restore->add_flag("--force", restore_.force,
                      "Set an existing store aside; with --url, replace limiters that exist");
    restore->add_flag("--filtered", restore_.filtered, "Lines were removed or added on purpose: do not count them");
    restore
        ->add_option("--max-memory", restore_.max_memory,
                     "hotkvd's max_memory: keys that need more stay on the disk (default: half of this machine's)")
        ->option_text("SIZE")
        ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false));
    AddUrl(*restore)->excludes("--max-memory");
  }

  void AddCopy() {
    CLI::App* copy = Add("copy", "Add one live limiter's usage, plans, overrides, anchors, grants and bans to another",
                         kCopyExamples, [this] { return Copy(common_, copy_); });
    copy->add_option("OLD", copy_.from, "The limiter to read")->required()->option_text(" ");
    copy->add_option("NEW", copy_.to, "The limiter to add to, which has to exist")
        ->required()
        ->option_text(" ")
        ->check([this](const std::string& name) { return name == copy_.from ? "the two limiters are the same" : ""; });
    AddUrl(*copy);
  }

  void AddImport() {
    CLI::App* import = Add("import", "Give keys their plans, limits and anchors from a table", kImportExamples,
                           [this] { return Import(common_, import_); });
    import->add_option("FILE", import_.input, "The table as CSV, or - for standard input")
        ->required()
        ->option_text(" ");
    import->add_option("--limiter", import_.limiters, "The limiters, with commas between them (required)")
        ->option_text("NAMES")
        ->required()
        ->delimiter(',')
        ->allow_extra_args(false);
    const auto take_hashing = [this](int64_t count) { import_.hashes_keys = count > 0; };
    import->add_flag_function("--hash-keys,!--no-hash-keys", take_hashing,
                              "Hash the keys, as a gate does with secrets");
    AddUrl(*import);
  }

  void AddUsage() {
    CLI::App* usage = Add("usage", "List a limiter's keys with plan, limit and usage, as CSV or JSON Lines",
                          kUsageExamples, [this] { return ReportUsage(common_, usage_); });
    usage->add_option("--limiter", usage_.limiter, "The limiter (required)")->option_text("NAME")->required();
    usage->add_option("--period", usage_.periods_ago, "A closed period: 1 ended last (default 0, the current one)")
        ->option_text("N")
        ->transform(WholeNumber("a whole number of periods ago, such as 1"));
    const CLI::Validator moment(
        [](const std::string& text) {
          const std::string_view fault = ParseMoment(text).fault;
          return fault.empty() ? "" : Quoted(text) + " " + std::string(fault);
        },
        "");
    usage->add_option("--from", usage_.from, "The periods that ended after this moment, such as 2031-01-31")
        ->option_text("MOMENT")
        ->check(moment)
        ->excludes("--period");
    usage->add_option("--to", usage_.to, "The periods that ended up to and at this moment (default: now)")
        ->option_text("MOMENT")
        ->check(moment)
        ->excludes("--period");
    usage->add_option("--above", usage_.least_percent, "Only keys at this percentage of their limit, or more")
        ->option_text("PERCENT")
        ->transform(WholeNumber("a whole percentage, such as 80", "%"));
    usage->add_option("--format", usage_.format, "csv (the default), or jsonl for JSON Lines")
        ->option_text("FORMAT")
        ->transform(CLI::IsMember({"csv", "jsonl"}, CLI::ignore_case));
    AddOutput(*usage, usage_.output);
    AddUrl(*usage);
  }

  void AddDiff() {
    CLI::App* diff =
        Add("diff", "Say what a config file would do to a running hotkvd or a stopped store", kDiffExamples, [this] {
          const absl::StatusOr<Verdict> verdict = Diff(common_, config_file_);
          if (verdict.ok() && *verdict != Verdict::kNoChange)
            success_ = *verdict == Verdict::kChange ? kChanges : kRefused;
          return verdict.status();
        });
    diff->add_option("FILE", config_file_, "The config file, or - for standard input")
        ->required()
        ->option_text(" ")
        ->check(not_empty_);
    AddUrl(*diff);
    // The file has them.
    for (const char* flag : {"--prefix", "--partitions"}) diff->remove_option(diff->get_option(flag));
  }

  void AddEvents() {
    CLI::App* events =
        app_.add_subcommand("events", "Print a running hotkvd's events as JSON Lines, or post them as webhooks");
    events->footer(kEventsExamples)->callback([this] {
      std::string& url = common_.server.url;
      if (url.empty()) url = "redis://127.0.0.1:" + ReadFlagVariable("--port").value_or("6379");
      if (const std::string fault = FindUrlFault(url); !fault.empty()) throw CLI::ValidationError("--url", fault);
      command_ = [this] { return ReadEvents(common_.server, events_); };
    });
    const auto add = [&](const char* flag, auto& value, const char* text, const char* help) {
      return events->add_option(flag, value, help)->option_text(text);
    };
    const auto add_filter = [&](const char* flag, const char* word, const char* text, const char* help) {
      const auto take = [this, word](const std::string& value) { events_.filters[word] = value; };
      return events->add_option_function<std::string>(flag, take, help)->option_text(text);
    };
    add_filter("--type", "TYPE", "TYPE", "Only threshold, ban or denied")
        ->transform(CLI::IsMember({"threshold", "ban", "denied"}, CLI::ignore_case));
    add_filter("--limiter", "LIMITER", "NAME", "Only those of this limiter");
    add_filter("--key", "KEY", "KEY", "Only those of this key");
    add_filter("--since", "SINCE", "MOMENT",
               "From a moment such as 2031-01-17T03:00:00Z on, or from a time ago such as 2h");
    add("--count", events_.count, "N", "Stop after so many")->transform(WholeNumber("a whole number"));
    events->add_flag("-f,--follow", events_.follows, "Wait for more, and for a daemon or receiver that is away");
    CLI::Option* cursor =
        add("--cursor-file", events_.cursor_file, "FILE", "Keep the place here, and go on from it")->check(not_empty_);
    CLI::Option* secret =
        add("--secret-file", events_.secret_file, "FILE", "The whsec_ secret that signs the webhooks");
    CLI::Option* post =
        add("--post", events_.post_url, "URL", "Post each event there as a Standard Webhook")->check(not_empty_);
    secret->needs(post->needs(secret, cursor));
    add("--timeout", events_.timeout_s, "SECONDS", "How long the receiver may take (default 30)")
        ->transform(WholeNumber("a whole number of seconds", "s"))
        ->check(CLI::Range(1, 3600))
        ->needs(post);
    AddTls(*events,
           add("--url", common_.server.url, "URL", "hotkvd's address (default: this host, at $HOTKV_PORT or 6379)"));
  }

  void AddPing() {
    CLI::App* ping =
        app_.add_subcommand("ping", "Exit with 0 if hotkvd is ready, as a health check")->footer(kPingExamples);
    ping->callback([this] { command_ = [this] { return Ping(common_, ping_); }; });
    // As in redis-cli. A health check with -h must not print the help and pass.
    ping->set_help_flag("--help", "Print this help message and exit");
    CLI::Option* host =
        ping->add_option("-h,--host", ping_.address.host, "Its host (default 127.0.0.1)")->option_text("HOST");
    CLI::Option* port = ping->add_option("-p,--port", ping_.address.port, "Its port (default: $HOTKV_PORT, or 6379)")
                            ->option_text("N")
                            ->transform(WholeNumber("a port"))
                            ->check(CLI::Range(1, 65535));
    ping->parse_complete_callback([this, port] {
      const std::optional<std::string> text = ReadFlagVariable("--port");
      if (!text || port->count() > 0 || absl::SimpleAtoi(*text, &ping_.address.port)) return;
      throw CLI::ValidationError(VariableOfFlag("--port"), Quoted(*text) + " is not a port");
    });
    ping->add_option("--wait", ping_.wait_seconds, "Keep asking for this long, as after a start")
        ->option_text("SECONDS")
        ->transform(WholeNumber("a whole number of seconds", "s"));
    ping->add_option("--url", common_.server.url, "Its address, with a user and password if you like")
        ->option_text("URL")
        ->excludes(host, port)
        ->check(FindUrlFault);
    ping->add_option("-d,--data-dir", common_.data_dir,
                     "Ask through its data directory, which needs no port or password")
        ->option_text("DIR")
        ->excludes(host, port)
        ->excludes("--url")
        ->check(not_empty_);
  }

  // Either --data-dir or --url says where the limiters are.
  CLI::Option* AddUrl(CLI::App& command) {
    ServerOptions& server = common_.server;
    CLI::Option* url =
        command.add_option("--url", server.url, "A hotkvd, or a Valkey or Redis server with hotkv-module.so")
            ->option_text("URL")
            ->excludes("--data-dir")
            ->excludes("--memory")
            ->check(FindUrlFault);
    const auto add = [&](const char* flag, auto& value, const char* text, const char* help) {
      return command.add_option(flag, value, help)->option_text(text)->needs(url);
    };
    add("--prefix", server.prefix, "TEXT",
        "For servers: the daemons' cluster.prefix, usually '{hotkv}' (default: none)")
        ->check([](const std::string& prefix) { return std::string(FindPrefixFault(prefix)); });
    add("--partitions", server.partitions, "N", "For servers: the daemons' cluster.partitions (default 1)")
        ->transform(WholeNumber("a whole number"))
        ->check(CLI::Range(size_t{1}, kMaxPartitions));
    add("--sentinel", server.sentinel, "NAME", "The URL is a Sentinel's, and this is its name for the primary");
    AddTls(command, url);
    return url;
  }

  void AddTls(CLI::App& command, CLI::Option* url) {
    const auto add = [&](const char* flag, std::string& path, const char* help) {
      command.add_option(flag, path, help)->option_text("FILE")->needs(url);
    };
    add("--ca-file", common_.server.ca_file, "For rediss://: the authority to trust (default: the system's)");
    add("--cert-file", common_.server.cert_file, "For rediss://: a client certificate");
    add("--key-file", common_.server.key_file, "The key of that certificate");
  }

  // CLI11 reports what is missing first, and a mistyped word is why it is missing.
  std::string Explain(const CLI::ParseError& error) const {
    const std::vector<std::string> unknown = app_.remaining(/*recurse=*/true);
    if (!app_.get_subcommands().empty())
      return unknown.empty() ? error.what() : "unexpected " + Quoted(unknown.front());
    const std::string commands =
        "start with dump, restore, copy, import, usage, diff, compact, verify, info, events or ping";
    return unknown.empty() ? commands : "unknown command " + Quoted(unknown.front()) + ": " + commands;
  }

  CLI::App app_{
      "Backs up, restores, compacts and checks the data directory of hotkvd, reports usage, and tries a config.",
      "hotkv-admin"};
  CLI::Validator not_empty_{[](const std::string& path) { return path.empty() ? "the path is empty" : ""; }, ""};
  CommonOptions common_;
  DumpOptions dump_;
  RestoreOptions restore_;
  CopyOptions copy_;
  ImportOptions import_;
  UsageOptions usage_;
  EventsOptions events_;
  PingOptions ping_;
  bool as_json_ = false;
  std::string config_file_;
  ExitCode success_ = kDone;
  std::function<absl::Status()> command_;
};

}  // namespace
}  // namespace hotkv::admin

int main(int argc, char** argv) {
  // A write past the limit on file sizes then fails like any other, and what was begun is removed.
  std::signal(SIGXFSZ, SIG_IGN);
  hotkv::UnblockSignals();
  try {
    hotkv::ReserveStandardDescriptors();
    return hotkv::admin::CommandLine().Run(argc, argv);
  } catch (const std::exception& error) {
    hotkv::admin::Warn(error.what());
    return hotkv::admin::kFailed;
  }
}
