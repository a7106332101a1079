# Writes the definition of FUNCTION to OUTPUT, from FILES. Each byte is escaped, so a file may hold anything.
set(rows "")
foreach(file IN LISTS FILES)
  cmake_path(GET file FILENAME name)
  file(READ ${file} hex HEX)
  file(SIZE ${file} size)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND rows "      {\"${name}\", {\"${escaped}\", ${size}}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"daemon/http/page_files.h\"

std::span<const hotkv::http::PageFile> hotkv::http::${FUNCTION}() {
  static constexpr PageFile kFiles[] = {
${rows}  };
  return kFiles;
}
")
