#include "daemon/rules/path_forms.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

#include "daemon/rules/percent.h"

namespace hotkv::rules {
namespace {

std::string WithSlashFirst(std::string_view path) { return (path.starts_with('/') ? "" : "/") + std::string(path); }

std::string WithAllDecoded(std::string_view path) { return PercentDecoded(path); }

std::string WithAllButSlashesDecoded(std::string_view path) { return PercentDecoded(path, "/"); }

std::string WithBackslashesTurned(std::string_view path) {
  std::string turned(path);
  std::ranges::replace(turned, '\\', '/');
  return turned;
}

std::string WithoutParameters(std::string_view path) {
  std::string kept;
  bool in_parameters = false;
  for (const char c : path) {
    in_parameters = c == ';' || (in_parameters && c != '/');
    if (!in_parameters) kept += c;
  }
  return kept;
}

std::string WithSlashesMerged(std::string_view path) {
  std::string merged(path);
  merged.erase(std::unique(merged.begin(), merged.end(), [](char a, char b) { return a == '/' && b == '/'; }),
               merged.end());
  return merged;
}

std::string WithDotsResolved(std::string_view path) {
  std::string resolved;
  while (!path.empty()) {
    const std::string_view segment = path.substr(0, path.find('/', 1));
    path.remove_prefix(segment.size());
    if (segment != "/." && segment != "/..") {
      resolved += segment;
      continue;
    }
    if (segment == "/..") resolved.resize(std::min(resolved.rfind('/'), resolved.size()));
    if (path.empty()) resolved += '/';
  }
  return resolved;
}

struct NormalisingStep {
  // The step changes only a path that has this in it.
  std::string_view sign;
  std::string (*take)(std::string_view path);
};

constexpr auto kNormalisingSteps = std::to_array<NormalisingStep>({
    {";", WithoutParameters},
    {"%", WithAllButSlashesDecoded},
    {"%2", WithAllDecoded},
    {"\\", WithBackslashesTurned},
    {"//", WithSlashesMerged},
    {"/.", WithDotsResolved},
});

bool IsDotSegmentAt(std::string_view path, size_t slash) {
  const std::string_view start = path.substr(slash, 4);
  return start == "/." || start == "/.." || start.starts_with("/./") || start == "/../";
}

}  // namespace

std::string_view PathOf(std::string_view target) {
  const std::string_view path = target.substr(0, target.find('?'));
  const size_t scheme_end = path.starts_with('/') ? std::string_view::npos : path.find("://");
  if (scheme_end == std::string_view::npos) return path;
  const size_t begin = path.find('/', scheme_end + 3);
  return begin == std::string_view::npos ? "/" : path.substr(begin);
}

bool IsPlainPath(std::string_view path) {
  for (size_t at = 0; at < path.size(); ++at) {
    const auto c = static_cast<unsigned char>(path[at]);
    if (c > ';' && c != '\\') continue;
    // Some parsers drop a tab, and some stop at a blank or a '#'.
    if (c <= ' ' || c == '%' || c == ';' || c == '\\' || c == '#') return false;
    if (at == 0 || path[at - 1] != '/') continue;
    if (c == '/' || (c == '.' && IsDotSegmentAt(path, at - 1))) return false;
  }
  return path.starts_with('/');
}

std::string NormalPath(std::string_view path) {
  std::string form = WithSlashFirst(path.substr(0, path.find('#')));
  if (!IsPlainPath(form)) {
    // Parameters go first, since they may hide an encoded "/../".
    form = WithBackslashesTurned(WithAllDecoded(WithoutParameters(form)));
    form = WithDotsResolved(WithSlashesMerged(WithoutParameters(form)));
  }
  std::string normal;
  AssignInLowerCase(normal, WithoutLastSlash(form));
  return normal;
}

std::string_view HostName(std::string_view host) {
  host = host.substr(0, host.find(':', host.starts_with('[') ? host.find(']') : 0));
  return host.substr(0, host.size() - (host.ends_with('.') ? 1 : 0));
}

void AssignInLowerCase(std::string& to, std::string_view text) {
  to = text;
  absl::AsciiStrToLower(&to);
}

void AssignInUpperCase(std::string& to, std::string_view text) {
  to = text;
  absl::AsciiStrToUpper(&to);
}

void PathForms::Read(std::string_view path) {
  forms_.resize(1);
  AssignInLowerCase(forms_.front(), path);
  bytes_ = path.size();
  plain_ = IsPlainPath(path);
  if (plain_) return;
  Add(WithSlashFirst(path));
  Add(WithSlashFirst(path.substr(0, path.find('#'))));
  // The list grows while it is read, until no step finds anything new.
  for (size_t i = 0; i < forms_.size() && !tangled(); ++i) {
    for (const NormalisingStep& step : kNormalisingSteps) {
      if (forms_[i].find(step.sign) != std::string::npos) Add(step.take(forms_[i]));
    }
  }
}

void PathForms::Add(std::string_view form) {
  std::string lower;
  AssignInLowerCase(lower, form);
  if (std::ranges::find(forms_, lower) != forms_.end()) return;
  bytes_ += lower.size();
  forms_.push_back(std::move(lower));
}

std::string_view WithoutLastSlash(std::string_view path) {
  return path.size() > 1 && path.ends_with('/') ? path.substr(0, path.size() - 1) : path;
}

std::vector<std::string> FormsOfPattern(std::string_view pattern) {
  // A pattern is not normalised as a path is: "*/../*" and "*%2f*" would then match every path.
  const bool needs_last_slash = pattern.ends_with("*/") || pattern.ends_with("//") || pattern.ends_with("./");
  if (!needs_last_slash) pattern = WithoutLastSlash(pattern);
  std::vector<std::string> forms(2);
  AssignInLowerCase(forms[0], pattern);
  AssignInLowerCase(forms[1], PercentDecoded(pattern, "*/.;%\\"));
  if (forms[0] == forms[1]) forms.pop_back();
  return forms;
}

}  // namespace hotkv::rules
