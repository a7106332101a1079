# What `cmake --install` puts in place, and the Debian package that `cpack` makes of it.
install(TARGETS hotkvd hotkv-admin)
install(FILES systemd/hotkvd.sysusers DESTINATION lib/sysusers.d RENAME hotkvd.conf)
# Laid out as in the source, so that the manual's links work.
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/etc TYPE DOC
  REGEX "/etc/(CMakeLists.txt|debian|man|systemd)$" EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/tools/bench DESTINATION ${CMAKE_INSTALL_DOCDIR}/tools
  FILES_MATCHING PATTERN *.lua PATTERN __pycache__ EXCLUDE)
install(PROGRAMS debian/check-restart DESTINATION lib/hotkv)
install(FILES debian/copyright TYPE DOC)
install(FILES debian/lintian-overrides DESTINATION ${CMAKE_INSTALL_DATADIR}/lintian/overrides RENAME hotkvd)

# Debian wants these files compressed, with no time in the archive.
function(hotkv_install_compressed file destination)
  cmake_path(GET file FILENAME name)
  add_custom_command(OUTPUT ${name}.gz COMMAND gzip -9n < ${file} > ${name}.gz DEPENDS ${file})
  add_custom_target(compressed-${name} ALL DEPENDS ${name}.gz)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.gz DESTINATION ${destination})
endfunction()

# A package must give an address. The project has none, and mail to .invalid goes nowhere.
set(CPACK_PACKAGE_CONTACT "The hotkvd project <no-address@hotkvd.invalid>" CACHE STRING "The package's maintainer")
string(TIMESTAMP package_date "%a, %d %b %Y %H:%M:%S +0000" UTC)
configure_file(debian/changelog.in changelog @ONLY)
hotkv_install_compressed(${CMAKE_CURRENT_BINARY_DIR}/changelog ${CMAKE_INSTALL_DOCDIR})
hotkv_install_compressed(${CMAKE_CURRENT_SOURCE_DIR}/man/hotkvd.8 ${CMAKE_INSTALL_MANDIR}/man8)
hotkv_install_compressed(${CMAKE_CURRENT_SOURCE_DIR}/man/hotkv-admin.1 ${CMAKE_INSTALL_MANDIR}/man1)

# The prefix may be given as late as the install. A config file that is already there is the operator's, and stays.
install(CODE "
  set(CMAKE_INSTALL_FULL_BINDIR \${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_BINDIR})
  if(CMAKE_INSTALL_PREFIX MATCHES \"^/usr(/local)?/?$\")
    set(HOTKV_CONFIG_DIR /etc/hotkv)
  else()
    set(HOTKV_CONFIG_DIR \${CMAKE_INSTALL_PREFIX}/etc/hotkv)
  endif()
  foreach(unit IN ITEMS hotkvd.service hotkvd-webhook.service)
    configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/systemd/\${unit}.in\" \"${CMAKE_CURRENT_BINARY_DIR}/\${unit}\" @ONLY)
  endforeach()
  if(NOT EXISTS \$ENV{DESTDIR}\${HOTKV_CONFIG_DIR}/hotkv.toml)
    file(INSTALL \"${CMAKE_CURRENT_SOURCE_DIR}/hotkv.toml\" DESTINATION \${HOTKV_CONFIG_DIR})
  endif()")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/hotkvd.service ${CMAKE_CURRENT_BINARY_DIR}/hotkvd-webhook.service
  systemd/hotkvd.socket DESTINATION lib/systemd/system)

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_PACKAGE_DESCRIPTION "hotkvd answers the RATELIMIT commands for any Redis client, and keeps limiters,
totals and each key's usage across restarts. hotkv-admin dumps, restores,
compacts and verifies its store.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "tzdata, systemd | systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, redis-tools")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA debian/conffiles debian/post* debian/pre*)
include(CPack)
