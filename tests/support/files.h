// Everything in tests/support throws when it cannot do its job, which fails the test.
#pragma once

#include <string>
#include <string_view>

namespace hotkv::test {

// A new directory that goes away, with all that is in it.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

 private:
  std::string path_;
};

std::string ReadFile(const std::string& path);
// Returns the path.
std::string WriteFile(const std::string& path, std::string_view bytes);

}  // namespace hotkv::test
