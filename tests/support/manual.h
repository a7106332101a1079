#pragma once

#include <stdexcept>
#include <string>

#include "tests/support/files.h"

namespace hotkv::test {

// The first block of code under a heading of a page in docs/.
inline std::string ExampleUnder(const std::string& page_name, const std::string& heading) {
  const std::string page = ReadFile(HOTKV_SOURCE_DIR "/docs/" + page_name);
  const size_t fence = page.find("\n```", page.find("\n" + heading + "\n"));
  if (fence == std::string::npos) throw std::runtime_error("no example under " + heading);
  const size_t begin = page.find('\n', fence + 1) + 1;
  return page.substr(begin, page.find("```", begin) - begin);
}

}  // namespace hotkv::test
