// Which files envoy.config stands for.
#pragma once

#include <string>
#include <vector>

namespace hotkv {

struct EnvoyFolder {
  // The path is a folder, or one file.
  static EnvoyFolder List(const std::string& path);

  // In order.
  std::vector<std::string> files;
  // Those with the name of another kind of file, or of an editor's copy.
  std::vector<std::string> passed_over;
  // Empty unless the folder cannot be read.
  std::string error;
  // It changes whenever one of the files is written, replaced, added or removed.
  std::string stamp;
};

}  // namespace hotkv
