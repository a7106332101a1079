#pragma once

#include <stdexcept>
#include <string>

#include "tests/support/process.h"

namespace hotkv::test {

// Writes `base`.crt and `base`.key, for 127.0.0.1. The certificate may sign others. Without an `issuer`, which is
// the base of another one, it signs itself, and so is also its own authority.
inline void MakeCertificate(const std::string& base, const std::string& issuer = "") {
  Words command = {"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"};
  command.insert(command.end(), {"-days", "2", "-subj", "/CN=" + base.substr(base.rfind('/') + 1), "-addext",
                                 "subjectAltName=IP:127.0.0.1", "-keyout", base + ".key", "-out", base + ".crt"});
  if (!issuer.empty()) command.insert(command.end(), {"-CA", issuer + ".crt", "-CAkey", issuer + ".key"});
  const Finished made = RunProgram(command);
  if (made.exit_code != 0) throw std::runtime_error("openssl: " + made.err);
}

}  // namespace hotkv::test
