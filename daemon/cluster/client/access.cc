#include "daemon/cluster/client/access.h"

#include <tuple>

#include "daemon/commands/front_messages.h"
#include "daemon/resp/reply_reader.h"
#include "limiter/base/status_macros.h"

namespace hotkv::cluster {

absl::StatusOr<Access> Access::Of(const AccessOptions& options) {
  Access access = {.sentinel = options.sentinel};
  ServerUrl& login = access.server_login;
  for (const std::string& text : options.urls) {
    const absl::StatusOr<ServerUrl> url = ParseServerUrl(text);
    if (!url.ok()) return url.status();
    if (access.seeds.empty()) login = *url;
    const auto rest_of = [](const ServerUrl& of) { return std::tie(of.user, of.password, of.database, of.tls); };
    if (rest_of(*url) != rest_of(login)) return absl::InvalidArgumentError("the URLs may differ only in host and port");
    access.seeds.push_back(url->address);
  }
  access.sentinel_login = {.user = login.user, .password = login.password};
  // With Sentinels, a single word is their password.
  if (!options.sentinel.empty()) login.is_login_one_word = false;
  if (!options.password.empty()) login.UsePassword(options.password);

  // Whoever names a certificate expects encryption, and must not get plain text without a word.
  const bool has_files = !options.ca_file.empty() || !options.cert_file.empty() || !options.key_file.empty();
  if (!login.tls && has_files)
    return absl::InvalidArgumentError("a certificate needs a URL that starts with rediss://");
  if (options.cert_file.empty() != options.key_file.empty()) {
    return absl::InvalidArgumentError("a client certificate and its key go together");
  }
  if (!login.tls) return access;
  ASSIGN_OR_RETURN(access.tls, TlsContext::LoadForClient(options.ca_file, options.cert_file, options.key_file));
  return access;
}

Greeting::Greeting(const Access& access, const ServerAddress& to)
    : to_sentinel_(!access.sentinel.empty() && std::ranges::count(access.seeds, to) > 0) {
  const ServerUrl& login = to_sentinel_ ? access.sentinel_login : access.server_login;
  // The URL's user may exist only on the servers. So a Sentinel is tried both ways, and PING tells whether one worked.
  if (!login.password.empty() && (to_sentinel_ || login.user.empty())) Add({"AUTH", login.password});
  if (!login.user.empty() && (!to_sentinel_ || !login.password.empty())) Add({"AUTH", login.user, login.password});
  if (login.database != 0) Add({"SELECT", std::to_string(login.database)});
  if (access.needs_module && !to_sentinel_) {
    Add({"COMMAND", "INFO", "ratelimit.check", kBatchCommand});
  } else {
    Add({"PING"});
  }
}

void Greeting::Add(std::initializer_list<std::string_view> words) {
  request_ += EncodeCommand(words);
  names_.push_back(*words.begin());
}

// Redis 8 leaves out its refusal of an AUTH that follows another at once, so a Sentinel's replies cannot be counted.
bool Greeting::IsLastReply(size_t index, std::string_view reply) const {
  return index + 1 == names_.size() || (to_sentinel_ && (reply.starts_with("+PONG") || reply.starts_with("-NOPERM")));
}

std::string Greeting::FindObjection(size_t index, std::string_view reply) const {
  const std::string_view name = names_.at(index);
  const ReplyValue value = ReplyValue::Of(reply);
  if (to_sentinel_ && value.text.starts_with("NOAUTH")) {
    return names_.size() > 1 ? "refuses the password in the URL"
                             : "wants a password, which for Sentinels belongs in the URL";
  }
  if (to_sentinel_ && name == "AUTH" && !value.text.starts_with("DENIED")) return "";
  if (value.text.starts_with("NOAUTH")) return "wants a password: " + value.text;
  if (name == "PING") return value.text.starts_with("DENIED") ? "says: " + value.text : "";
  if (value.is_error()) return "refuses " + std::string(name) + ": " + value.text;
  if (name != "COMMAND" || !value[1].items.empty()) return "";
  if (value[0].items.empty()) return "has not loaded hotkv-module.so";
  return "has a hotkv-module.so that is too old, or is itself a hotkvd: it needs the module that came with this "
         "program";
}

}  // namespace hotkv::cluster
