#include "daemon/net/tls.h"

#include "limiter/base/status_macros.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <new>
#include <system_error>
#include <utility>

namespace hotkv {
namespace {

// The first error is the cause; the rest of the queue only says who passed it on.
std::string TakeOpenSslError() {
  const auto code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "unknown TLS error";
}

absl::Status CannotUse(std::string_view what, const std::string& file) {
  return absl::InvalidArgumentError("cannot use " + file + " as " + std::string(what) + ": " + TakeOpenSslError());
}

// A root, or a certificate that is marked as trusted for clients.
bool HoldsTrustAnchor(X509_STORE* store) {
  const STACK_OF(X509_OBJECT)* objects = X509_STORE_get0_objects(store);
  for (int i = 0; i < sk_X509_OBJECT_num(objects); ++i) {
    X509* certificate = X509_OBJECT_get0_X509(sk_X509_OBJECT_value(objects, i));
    if (certificate != nullptr && X509_check_trust(certificate, X509_TRUST_SSL_CLIENT, 0) == X509_TRUST_TRUSTED) {
      return true;
    }
  }
  return false;
}

// The list of application protocols that has only HTTP/2. A stream that offers it has it as its app data.
constexpr std::array<unsigned char, 3> kOnlyHttp2 = {2, 'h', '2'};

int ChooseProtocol(SSL* ssl, const unsigned char** chosen, unsigned char* chosen_size, const unsigned char* wanted,
                   unsigned wanted_size, void* /*data*/) {
  if (SSL_get_app_data(ssl) == nullptr) return SSL_TLSEXT_ERR_NOACK;
  const int found = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size, kOnlyHttp2.data(),
                                          kOnlyHttp2.size(), wanted, wanted_size);
  return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

// Given both, OpenSSL wants a certificate for both.
int AcceptNameOrAddress(int passed, X509_STORE_CTX* store) {
  const int error = X509_STORE_CTX_get_error(store);
  if (passed == 1 || (error != X509_V_ERR_HOSTNAME_MISMATCH && error != X509_V_ERR_IP_ADDRESS_MISMATCH)) return passed;
  X509* certificate = X509_STORE_CTX_get0_cert(store);
  X509_VERIFY_PARAM* wanted = X509_STORE_CTX_get0_param(store);
  const char* name = X509_VERIFY_PARAM_get0_host(wanted, 0);
  if (name != nullptr && X509_check_host(certificate, name, 0, 0, nullptr) == 1) return 1;
  ERR_set_mark();
  char* address = X509_VERIFY_PARAM_get1_ip_asc(wanted);
  ERR_pop_to_mark();
  const bool matches = address != nullptr && X509_check_ip_asc(certificate, address, 0) == 1;
  OPENSSL_free(address);
  return matches ? 1 : 0;
}

absl::Status SetUpTls(SSL_CTX* context, const std::string& cert_file, const std::string& key_file) {
  if (context == nullptr) return absl::InternalError("cannot set up TLS: " + TakeOpenSslError());
  // The system's openssl.cnf may ask for more.
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  // Without resumption, a reloaded authority applies to every new connection.
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  // OpenSSL would otherwise ask on the terminal for the pass phrase of an encrypted key.
  SSL_CTX_set_default_passwd_cb(context,
                                [](char* /*out*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; });
  if (cert_file.empty()) return absl::OkStatus();
  if (SSL_CTX_use_certificate_chain_file(context, cert_file.c_str()) != 1)
    return CannotUse("a PEM certificate", cert_file);
  if (SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return CannotUse("the certificate's unencrypted PEM key", key_file);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TlsContext> TlsContext::Load(const std::string& cert_file, const std::string& key_file,
                                            const std::string& client_ca_file) {
  TlsContext loaded;
  loaded.context_.reset(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* context = loaded.context_.get();
  RETURN_IF_ERROR(SetUpTls(context, cert_file, key_file));
  SSL_CTX_set_alpn_select_cb(context, ChooseProtocol, nullptr);
  if (client_ca_file.empty()) return loaded;
  if (SSL_CTX_load_verify_file(context, client_ca_file.c_str()) != 1)
    return CannotUse("a PEM authority", client_ca_file);
  SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(client_ca_file.c_str()));
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // OpenSSL wants every chain to end in a root, so a file of intermediate authorities alone would admit nobody.
  if (X509_STORE* store = SSL_CTX_get_cert_store(context); !HoldsTrustAnchor(store)) {
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  }
  // An error that stayed in this thread's queue would be blamed on the next connection.
  ERR_clear_error();
  return loaded;
}

TlsContext TlsContext::ForHttp2() const {
  TlsContext copy = *this;
  copy.offers_http2_ = true;
  return copy;
}

absl::StatusOr<TlsContext> TlsContext::LoadForClient(const std::string& ca_file, const std::string& cert_file,
                                                     const std::string& key_file) {
  TlsContext loaded;
  loaded.context_.reset(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX* context = loaded.context_.get();
  RETURN_IF_ERROR(SetUpTls(context, cert_file, key_file));
  if (ca_file.empty()) SSL_CTX_set_default_verify_paths(context);
  if (!ca_file.empty() && SSL_CTX_load_verify_file(context, ca_file.c_str()) != 1)
    return CannotUse("a PEM authority", ca_file);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, AcceptNameOrAddress);
  ERR_clear_error();
  return loaded;
}

TlsContext TlsContext::ForServerAt(std::string host, std::string hostname) const {
  TlsContext copy = *this;
  copy.server_host_ = std::move(host);
  copy.server_hostname_ = std::move(hostname);
  return copy;
}

void TlsStream::Free::operator()(ssl_st* ssl) const { SSL_free(ssl); }

TlsStream::TlsStream(const TlsContext& context) : ssl_(SSL_new(context.context_.get())) {
  if (!ssl_) throw std::bad_alloc();
  SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  if (context.offers_http2_) SSL_set_app_data(ssl_.get(), const_cast<unsigned char*>(kOnlyHttp2.data()));
  if (!context.is_client()) {
    SSL_set_accept_state(ssl_.get());
    return;
  }
  const char* host = context.server_host_.c_str();
  X509_VERIFY_PARAM* wanted = SSL_get0_param(ssl_.get());
  if (X509_VERIFY_PARAM_set1_ip_asc(wanted, host) == 1) host = context.server_hostname_.c_str();
  if (*host != '\0') {
    // In OpenSSL 3.5, SSL_set1_host would take the address away again.
    X509_VERIFY_PARAM_set1_host(wanted, host, 0);
    SSL_set_tlsext_host_name(ssl_.get(), host);
  }
  SSL_set_connect_state(ssl_.get());
}

TlsStream::Result TlsStream::Decrypt(std::string_view wire, ByteBuffer& plain) {
  BIO_write(SSL_get_rbio(ssl_.get()), wire.data(), static_cast<int>(wire.size()));
  for (;;) {
    constexpr int kStepBytes = 4096;
    char* room = plain.Reserve(kStepBytes);
    const int got = SSL_read(ssl_.get(), room, kStepBytes);
    if (got > 0) {
      plain.Commit(room + got);
      continue;
    }
    const int why = SSL_get_error(ssl_.get(), got);
    if (why == SSL_ERROR_WANT_READ) return Result::kOpen;
    if (why == SSL_ERROR_ZERO_RETURN) return Result::kClosed;
    failure_ = TakeOpenSslError();
    if (const auto verdict = SSL_get_verify_result(ssl_.get()); verdict != X509_V_OK) {
      failure_ += std::string(": ") + X509_verify_cert_error_string(verdict);
    }
    return Result::kFailed;
  }
}

void TlsStream::Encrypt(std::string_view plain) {
  size_t written = 0;
  // A memory buffer takes everything. After a failed Decrypt this fails too, and the connection is closing.
  if (SSL_write_ex(ssl_.get(), plain.data(), plain.size(), &written) != 1) ERR_clear_error();
}

void TlsStream::SayGoodbye() {
  if (failure_.empty() && SSL_shutdown(ssl_.get()) < 0) ERR_clear_error();
}

void TlsStream::TakeOutput(ByteBuffer& wire) {
  BIO* out = SSL_get_wbio(ssl_.get());
  const size_t pending = BIO_ctrl_pending(out);
  if (pending == 0) return;
  char* room = wire.Reserve(pending);
  size_t got = 0;
  BIO_read_ex(out, room, pending, &got);
  wire.Commit(room + got);
  // A memory buffer never shrinks, and one large reply should not stay with an idle connection.
  constexpr size_t kKeptBytes = size_t{16} << 10;
  if (pending > kKeptBytes) SSL_set0_wbio(ssl_.get(), BIO_new(BIO_s_mem()));
}

bool TlsStream::handshake_done() const { return SSL_is_init_finished(ssl_.get()) == 1; }

}  // namespace hotkv
