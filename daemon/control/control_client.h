#pragma once

#include <memory>
#include <string_view>

#include "daemon/control/job.h"
#include "daemon/net/protocol.h"
#include "daemon/resp/reply_writer.h"
#include "daemon/resp/request_parser.h"

namespace hotkv::control {

class Control;

// One hotkv-admin. It sends a request only once it has the reply to the one before, and starts at most one job.
class ControlClient final : public Protocol {
 public:
  ControlClient(Control& control, Link& link);
  ~ControlClient() override;

  size_t Consume(std::string_view input) override;
  std::string_view Sendable() override { return output_.view(); }
  void Sent(size_t /*bytes*/) override { output_.Clear(); }
  // It never pauses, since only a connection that is read can be seen to close.
  State state() const override { return finished_ ? State::kFinished : State::kListening; }
  size_t buffered_bytes() const override { return output_.capacity(); }

  // Replies if the job has come to an outcome.
  void LookAtJob();

 private:
  void Serve(std::string_view request);
  void BecomeSession();
  void Refuse(std::string_view error);

  Control& control_;
  Link& link_;
  RequestParser parser_;
  ByteBuffer output_;
  ReplyWriter reply_{output_};
  std::shared_ptr<Job> job_;
  bool owes_reply_ = false;
  bool finished_ = false;
};

}  // namespace hotkv::control
