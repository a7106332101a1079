#include "tests/grpc/grpc_caller.h"

#include <absl/strings/str_split.h>

#include <array>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <stdexcept>

namespace hotkv::test {
namespace {

using TwoTexts = std::pair<std::string, std::string>;

std::string EncodeDescriptor(const std::string& words) {
  std::string descriptor;
  protozero::pbf_writer out(descriptor);
  for (const std::string& word : SplitWords(words)) {
    std::string part;
    protozero::pbf_writer in_part(part);
    if (word == "refund") {
      out.add_bool(4, true);
    } else if (word.starts_with("hits:")) {
      if (word != "hits:0") in_part.add_uint64(1, std::stoull(word.substr(5)));
      out.add_message(3, part);
    } else if (word.starts_with("limit:")) {
      const auto [count, unit] = TwoTexts(absl::StrSplit(word.substr(6), '/'));
      in_part.add_uint64(1, std::stoull(count));
      in_part.add_enum(2, std::stoi(unit));
      out.add_message(2, part);
    } else {
      const auto [key, value] = TwoTexts(absl::StrSplit(word, '='));
      in_part.add_string(1, key);
      in_part.add_string(2, value);
      out.add_message(1, part);
    }
  }
  return descriptor;
}

// By their numbers, and a number as its digits. An absent one reads as empty.
std::map<uint32_t, std::string> FieldsOf(const std::string& message) {
  std::map<uint32_t, std::string> fields;
  for (protozero::pbf_reader in(message); in.next();) {
    const bool is_number = in.wire_type() == protozero::pbf_wire_type::varint;
    std::string& field = fields[in.tag()];
    field = is_number ? std::to_string(in.get_uint64()) : in.get_string();
  }
  return fields;
}

std::string ShowCode(const std::string& code) {
  return std::map<std::string, std::string>{{"1", "ok"}, {"2", "over"}}.at(code);
}

std::string ShowStatus(const std::string& message) {
  const auto or_zero = [](const std::string& digits) { return digits.empty() ? "0" : digits; };
  std::map status = FieldsOf(message);
  std::string text = ShowCode(status[1]) + " " + or_zero(status[3]);
  if (!status.contains(2)) return text;
  std::map limit = FieldsOf(status[2]);
  return text + " of " + or_zero(limit[1]) + "/" + or_zero(limit[2]) + (limit[3].empty() ? "" : " " + limit[3]) +
         " in " + or_zero(FieldsOf(status.at(4))[1]);
}

GrpcCaller& CallerAt(void* self) { return *static_cast<GrpcCaller*>(self); }
std::string TextAt(const uint8_t* bytes, size_t size) { return {reinterpret_cast<const char*>(bytes), size}; }

}  // namespace

std::string EncodeRateLimitRequest(std::string_view domain, const std::vector<std::string>& descriptors,
                                   uint32_t hits) {
  std::string message;
  protozero::pbf_writer out(message);
  out.add_string(1, std::string(domain));
  for (const std::string& words : descriptors) out.add_message(2, EncodeDescriptor(words));
  if (hits > 0) out.add_uint32(3, hits);
  return message;
}

std::string Framed(std::string_view message) {
  std::string framed(1, '\0');
  for (const int shift : {24, 16, 8, 0}) framed += static_cast<char>(message.size() >> shift);
  return framed.append(message);
}

std::string GrpcReply::Show() const {
  if (!closed) return "waiting";
  if (!headers.contains("grpc-status")) return "no status";
  if (headers.at("grpc-status") != "0") return "error " + headers.at("grpc-status") + " " + headers.at("grpc-message");
  const std::string message = body.substr(5);
  if (Framed(message) != body) throw std::runtime_error("the response is not one whole message");
  std::string text = ShowCode(FieldsOf(message)[1]);
  for (protozero::pbf_reader in(message); in.next(2);) text += "; " + ShowStatus(in.get_string());
  return text;
}

absl::Status GrpcRig::TryToConfigure(std::string_view yaml, const std::string& toml) {
  WriteFile(dir_ / "limits.yaml", yaml);
  const std::string config = toml.find("config =") == std::string::npos ? "config = 'limits.yaml'\n" : "";
  absl::Status status = AdoptConfig(WriteFile(dir_ / "c.toml", "[envoy]\nport = 8081\n" + config + toml));
  if (status.ok()) server_->Configure();
  return status;
}

void GrpcRig::Configure(std::string_view yaml, const std::string& toml) {
  if (const absl::Status status = TryToConfigure(yaml, toml); !status.ok()) throw std::runtime_error(status.ToString());
}

void GrpcRig::RestartOnStalledDisk() {
  Kill();
  set_disk(Disk::kStalls);
  Start();
  server_.emplace(service());
}

std::string GrpcRig::Ask(const std::vector<std::string>& descriptors, uint32_t hits) {
  return GrpcCaller(*this).Call(Framed(EncodeRateLimitRequest("d", descriptors, hits))).Show();
}

GrpcCaller::GrpcCaller(GrpcRig& rig, const std::string& ip)
    : rig_(rig),
      peer_{.ip = ip, .address = ip + ":1", .same_host = ip.starts_with("127.")},
      protocol_(rig.server().Open(*this)) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_session_callbacks_new(&callbacks);
  nghttp2_session_callbacks_set_on_header_callback(
      callbacks, [](nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name, size_t name_size,
                    const uint8_t* value, size_t value_size, uint8_t, void* self) {
        CallerAt(self).replies_[frame->hd.stream_id].headers[TextAt(name, name_size)] = TextAt(value, value_size);
        return 0;
      });
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
      callbacks, [](nghttp2_session*, uint8_t, int32_t stream, const uint8_t* bytes, size_t size, void* self) {
        CallerAt(self).replies_[stream].body += TextAt(bytes, size);
        return 0;
      });
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks,
                                                         [](nghttp2_session*, int32_t stream, uint32_t, void* self) {
                                                           CallerAt(self).replies_[stream].closed = true;
                                                           return 0;
                                                         });
  nghttp2_session* session = nullptr;
  nghttp2_session_client_new(&session, callbacks, this);
  nghttp2_session_callbacks_del(callbacks);
  session_.reset(session);
  nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, nullptr, 0);
}

int32_t GrpcCaller::Begin(std::string body, const Options& options) {
  const auto header = [](std::string_view name, std::string_view value) {
    const auto bytes = [](std::string_view text) { return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data())); };
    return nghttp2_nv{bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
  };
  std::vector headers = {header(":method", "POST"), header(":scheme", "http"), header(":authority", "limits"),
                         header(":path", options.path), header("content-type", options.type)};
  if (!options.timeout.empty()) headers.push_back(header("grpc-timeout", options.timeout));
  const auto read = [](nghttp2_session*, int32_t stream, uint8_t* room, size_t size, uint32_t* flags,
                       nghttp2_data_source*, void* self) -> ssize_t {
    Upload& upload = CallerAt(self).uploads_.at(stream);
    if (upload.rest.empty() && !upload.ends) return NGHTTP2_ERR_DEFERRED;
    const size_t taken = upload.rest.copy(reinterpret_cast<char*>(room), size);
    upload.rest.erase(0, taken);
    if (upload.rest.empty() && upload.ends) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(taken);
  };
  const nghttp2_data_provider provider = {.read_callback = read};
  const int32_t stream =
      nghttp2_submit_request(session_.get(), nullptr, headers.data(), headers.size(), &provider, nullptr);
  uploads_[stream] = {std::move(body), options.ends};
  return stream;
}

void GrpcCaller::Cancel(int32_t stream) {
  nghttp2_submit_rst_stream(session_.get(), NGHTTP2_FLAG_NONE, stream, NGHTTP2_CANCEL);
}

std::string GrpcCaller::TakeOutput() {
  std::string sent;
  const uint8_t* bytes = nullptr;
  for (ssize_t size = 0; (size = nghttp2_session_mem_send(session_.get(), &bytes)) > 0;)
    sent += TextAt(bytes, static_cast<size_t>(size));
  return sent;
}

void GrpcCaller::Receive(std::string_view bytes) {
  if (nghttp2_session_mem_recv(session_.get(), reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()) < 0)
    throw std::runtime_error("the server has broken HTTP/2");
}

void GrpcCaller::Exchange() {
  for (bool moved = true; moved;) {
    const std::string sent = TakeOutput();
    const std::string received = SendRaw(sent);
    Receive(received);
    moved = !sent.empty() || !received.empty();
  }
}

const GrpcReply& GrpcCaller::Call(std::string body, const Options& options) {
  const int32_t stream = Begin(std::move(body), options);
  Exchange();
  return replies_[stream];
}

std::string GrpcCaller::SendRaw(std::string_view bytes) { return rig_.Offer(*protocol_, input_ += bytes); }

}  // namespace hotkv::test
