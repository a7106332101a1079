#include "daemon/control/control_client.h"

#include <fcntl.h>

#include <string>

#include "daemon/control/control.h"
#include "daemon/control/requests.h"
#include "limiter/base/text.h"

namespace hotkv::control {

ControlClient::ControlClient(Control& control, Link& link) : control_(control), link_(link) {
  control_.clients_.push_back(this);
}

ControlClient::~ControlClient() {
  std::erase(control_.clients_, this);
  if (job_) job_->Abandon();
}

size_t ControlClient::Consume(std::string_view input) {
  constexpr RequestLimits kLimits = {.max_arguments = 8, .max_bytes = 1024, .max_inline_bytes = 1024};
  std::string_view rest = input;
  parser_.Clear();
  const RequestParser::Result result = parser_.Next(rest, kLimits);
  if (result == RequestParser::Result::kError) {
    Refuse("ERR Protocol error: " + parser_.error());
  } else if (result == RequestParser::Result::kRequest) {
    Serve(parser_.arguments().size() == 1 ? parser_.arguments().front() : "");
  }
  return input.size() - rest.size();
}

void ControlClient::LookAtJob() {
  if (!owes_reply_ || !job_->outcome()) return;
  owes_reply_ = false;
  if (const Job::Outcome& outcome = *job_->outcome(); outcome.ok()) {
    reply_.Bulk(*outcome);
  } else {
    Refuse("ERR " + std::string(outcome.status().message()));
  }
  link_.Wake();
}

void ControlClient::Serve(std::string_view request) {
  const bool checkpoint = EqualsIgnoringCase(request, kCheckpointRequest);
  if (!owes_reply_ && EqualsIgnoringCase(request, kPingRequest)) {
    reply_.Status("PONG");
  } else if (job_) {
    Refuse("ERR a connection gets one job, and waits for its reply");
  } else if (EqualsIgnoringCase(request, kSessionRequest)) {
    BecomeSession();
  } else if (!checkpoint && !EqualsIgnoringCase(request, kCompactRequest)) {
    Refuse("ERR unknown request: this socket is for the hotkv-admin of version " HOTKV_VERSION);
  } else if (const auto job = checkpoint ? control_.StartCheckpoint() : control_.StartCompaction(); job.ok()) {
    job_ = *job;
    owes_reply_ = true;
  } else {
    Refuse(std::string(kBusyError) + std::string(job.status().message()));
  }
}

void ControlClient::BecomeSession() {
  // The link closes its own descriptor.
  const int descriptor = fcntl(link_.peer().descriptor, F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) return Refuse(std::string(kBusyError) + "it has too many open files");
  finished_ = true;
  link_.Abort();
  control_.open_session_(descriptor);
}

void ControlClient::Refuse(std::string_view error) {
  reply_.Error(error);
  owes_reply_ = false;
  finished_ = true;
}

}  // namespace hotkv::control
