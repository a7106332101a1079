// The ways in which sites read a path or a host.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hotkv::rules {

// Without the query, and without the scheme and host of an absolute URL.
std::string_view PathOf(std::string_view target);

// Every site reads it in the same way: it has nothing to decode, resolve, merge or drop.
bool IsPlainPath(std::string_view path);

// The one form that stands for all spellings of a path in a key.
std::string NormalPath(std::string_view path);

// Without its port and a last dot, in the letter case given.
std::string_view HostName(std::string_view host);

void AssignInLowerCase(std::string& to, std::string_view text);
void AssignInUpperCase(std::string& to, std::string_view text);

// Sites take different steps to normalise a path, and in different orders: "/a//../b" is "/b" to one, and "/a/b" to
// another. These are all the paths that any of the steps lead to, in lower case. It keeps its memory between uses.
class PathForms {
 public:
  // These bound the work that one request can cause.
  static constexpr size_t kMaxForms = 128;
  static constexpr size_t kMaxBytes = size_t{128} << 10;

  void Read(std::string_view path);

  bool plain() const { return plain_; }
  // There are too many forms to list, so the path has to count as any path.
  bool tangled() const { return forms_.size() > kMaxForms || bytes_ > kMaxBytes; }
  // The first is the path as it was sent.
  std::span<const std::string> forms() const { return forms_; }

 private:
  void Add(std::string_view form);

  std::vector<std::string> forms_;
  size_t bytes_ = 0;
  bool plain_ = false;
};

// "/" stays as it is.
std::string_view WithoutLastSlash(std::string_view path);

// What a limit's or a denial's pattern is compared as, with the forms of a path.
std::vector<std::string> FormsOfPattern(std::string_view pattern);

}  // namespace hotkv::rules
