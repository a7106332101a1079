#pragma once

#include <span>
#include <string_view>

namespace hotkv::http {

struct PageFile {
  std::string_view name;
  std::string_view content;
};

// The files of page/ and the runbook, which embed_page.cmake builds into the program.
std::span<const PageFile> PageFiles();
// Likewise openapi.json, alone.
std::span<const PageFile> OpenApiFiles();

}  // namespace hotkv::http
