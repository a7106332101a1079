#include "daemon/tokens/key_set.h"

#include <absl/strings/escaping.h>
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace hotkv::tokens {
namespace {

using Key = KeySet::Key;

// A token without a `kid` is tried with each.
constexpr size_t kMaxKeys = 100;

template <typename Object, typename Free>
auto Own(Object* object, Free free) {
  return std::unique_ptr<Object, Free>(object, free);
}

const unsigned char* BytesOf(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
BIGNUM* NumberOf(std::string_view bytes) { return BN_bin2bn(BytesOf(bytes), static_cast<int>(bytes.size()), nullptr); }

struct SigningAlgorithm {
  std::string_view name;
  // As OpenSSL names them. A shared secret has no type.
  const char* key_type;
  const char* digest;
  int least_bits = 0;
  int most_bits = 8192;
};

constexpr auto kSigningAlgorithms = std::to_array<SigningAlgorithm>({
    {"HS256", nullptr, "SHA256"},
    {"HS384", nullptr, "SHA384"},
    {"HS512", nullptr, "SHA512"},
    {"RS256", "RSA", "SHA256", 2048},
    {"RS384", "RSA", "SHA384", 2048},
    {"RS512", "RSA", "SHA512", 2048},
    {"PS256", "RSA", "SHA256", 2048},
    {"PS384", "RSA", "SHA384", 2048},
    {"PS512", "RSA", "SHA512", 2048},
    {"ES256", "EC", "SHA256", 256, 256},
    {"ES384", "EC", "SHA384", 384, 384},
    {"ES512", "EC", "SHA512", 521, 521},
    {"EdDSA", "ED25519", nullptr},
    {"EdDSA", "ED448", nullptr},
    {"Ed25519", "ED25519", nullptr},
    {"Ed448", "ED448", nullptr},
});

bool IsFitFor(const Key& key, const SigningAlgorithm& algorithm) {
  if (!key.algorithm.empty() && key.algorithm != algorithm.name) return false;
  if (algorithm.key_type == nullptr) return !key.secret.empty();
  if (!key.public_key || EVP_PKEY_is_a(key.public_key.get(), algorithm.key_type) != 1) return false;
  const int bits = EVP_PKEY_get_bits(key.public_key.get());
  return bits >= algorithm.least_bits && bits <= algorithm.most_bits;
}

// A token has the two numbers side by side, and OpenSSL wants DER. Empty if they have another size.
std::string EcdsaSignatureInDer(std::string_view signature, int bits) {
  const size_t half = (static_cast<size_t>(bits) + 7) / 8;
  if (signature.size() != 2 * half) return "";
  const auto pair = Own(ECDSA_SIG_new(), ECDSA_SIG_free);
  ECDSA_SIG_set0(pair.get(), NumberOf(signature.substr(0, half)), NumberOf(signature.substr(half)));
  std::string der(static_cast<size_t>(std::max(0, i2d_ECDSA_SIG(pair.get(), nullptr))), '\0');
  auto* end = reinterpret_cast<unsigned char*>(der.data());
  return !der.empty() && i2d_ECDSA_SIG(pair.get(), &end) > 0 ? der : "";
}

bool HasSigned(const Key& key, const SigningAlgorithm& algorithm, std::string_view message, std::string signature) {
  if (algorithm.key_type == nullptr) {
    std::array<unsigned char, EVP_MAX_MD_SIZE> mac{};
    size_t size = 0;
    return EVP_Q_mac(nullptr, "HMAC", nullptr, algorithm.digest, nullptr, key.secret.data(), key.secret.size(),
                     BytesOf(message), message.size(), mac.data(), mac.size(), &size) != nullptr &&
           size == signature.size() && CRYPTO_memcmp(mac.data(), signature.data(), size) == 0;
  }
  if (algorithm.name.starts_with("ES")) signature = EcdsaSignatureInDer(signature, algorithm.least_bits);
  const auto context = Own(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_PKEY_CTX* options = nullptr;
  if (EVP_DigestVerifyInit_ex(context.get(), &options, algorithm.digest, nullptr, nullptr, key.public_key.get(),
                              nullptr) != 1) {
    return false;
  }
  if (algorithm.name.starts_with("PS") && (EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING) != 1 ||
                                           EVP_PKEY_CTX_set_rsa_pss_saltlen(options, RSA_PSS_SALTLEN_DIGEST) != 1)) {
    return false;
  }
  return EVP_DigestVerify(context.get(), BytesOf(signature), signature.size(), BytesOf(message), message.size()) == 1;
}

// Empty unless it is a string.
std::string FieldOf(const nlohmann::json& jwk, const char* name) {
  const auto found = jwk.find(name);
  return found != jwk.end() && found->is_string() ? found->get<std::string>() : "";
}

std::string DecodedFieldOf(const nlohmann::json& jwk, const char* name) {
  return DecodeBase64Url(FieldOf(jwk, name)).value_or("");
}

// Null if it is no public key that OpenSSL knows.
EVP_PKEY* PublicKeyOf(const nlohmann::json& jwk) {
  const std::string type = FieldOf(jwk, "kty");
  const std::string curve = FieldOf(jwk, "crv");
  const std::string x = DecodedFieldOf(jwk, "x");
  if (type == "OKP") return EVP_PKEY_new_raw_public_key_ex(nullptr, curve.c_str(), nullptr, BytesOf(x), x.size());
  const auto builder = Own(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
  const auto modulus = Own(NumberOf(DecodedFieldOf(jwk, "n")), BN_free);
  const auto exponent = Own(NumberOf(DecodedFieldOf(jwk, "e")), BN_free);
  std::string point = "\x04";
  if (type == "RSA" && BN_num_bits(exponent.get()) > 1) {
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get());
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get());
  } else if (type == "EC" && (curve == "P-256" || curve == "P-384" || curve == "P-521")) {
    // Some libraries leave a coordinate's leading zeroes out.
    const size_t size = (std::stoul(curve.substr(2)) + 7) / 8;
    for (const std::string& part : {x, DecodedFieldOf(jwk, "y")})
      point.append(size - std::min(size, part.size()), '\0').append(part);
    OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, curve.c_str(), 0);
    OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(), point.size());
  } else {
    return nullptr;
  }
  const auto parameters = Own(OSSL_PARAM_BLD_to_param(builder.get()), OSSL_PARAM_free);
  const auto context = Own(EVP_PKEY_CTX_new_from_name(nullptr, type.c_str(), nullptr), EVP_PKEY_CTX_free);
  EVP_PKEY* key = nullptr;
  if (EVP_PKEY_fromdata_init(context.get()) == 1)
    EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.get());
  return key;
}

std::shared_ptr<EVP_PKEY> Share(EVP_PKEY* key) { return {key, EVP_PKEY_free}; }

// It may also be one JWK alone.
std::vector<Key> ReadJwks(const nlohmann::json& document, bool is_public) {
  std::vector<Key> keys;
  const auto add = [&](const nlohmann::json& jwk) {
    if (const std::string use = FieldOf(jwk, "use"); !use.empty() && use != "sig") return;
    const bool is_secret = FieldOf(jwk, "kty") == "oct" && !is_public;
    keys.push_back(
        {Share(PublicKeyOf(jwk)), is_secret ? DecodedFieldOf(jwk, "k") : "", FieldOf(jwk, "kid"), FieldOf(jwk, "alg")});
  };
  if (!document.contains("keys")) {
    add(document);
  } else {
    std::ranges::for_each(document["keys"], add);
  }
  return keys;
}

std::vector<Key> ReadPem(std::string_view text) {
  std::vector<Key> keys;
  const auto input = Own(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  char* name = nullptr;
  char* header = nullptr;
  unsigned char* data = nullptr;
  for (int64_t size = 0; PEM_read_bio(input.get(), &name, &header, &data, &size) == 1;) {
    const std::string_view kind = name;
    const unsigned char* der = data;
    if (kind == PEM_STRING_PUBLIC) keys.push_back({Share(d2i_PUBKEY(nullptr, &der, size))});
    if (kind == PEM_STRING_RSA_PUBLIC) keys.push_back({Share(d2i_PublicKey(EVP_PKEY_RSA, nullptr, &der, size))});
    if (kind == PEM_STRING_X509)
      keys.push_back({Share(X509_get_pubkey(Own(d2i_X509(nullptr, &der, size), X509_free).get()))});
    for (void* part : std::array<void*, 3>{name, header, data}) OPENSSL_free(part);
  }
  return keys;
}

}  // namespace

std::optional<std::string> DecodeBase64Url(std::string_view text) {
  std::string bytes;
  return absl::WebSafeBase64Unescape({text.data(), text.size()}, &bytes) ? std::optional(bytes) : std::nullopt;
}

absl::StatusOr<std::shared_ptr<const KeySet>> KeySet::Read(Source source, std::string text) {
  auto set = std::make_shared<KeySet>();
  std::vector<Key>& keys = set->keys_;
  const auto document = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  keys = document.is_object() ? ReadJwks(document, source == Source::kUrl) : ReadPem(text);
  ERR_clear_error();
  if (source == Source::kSecretFile) {
    if (!keys.empty())
      return absl::InvalidArgumentError("has keys in PEM or JSON, and no secret: name it as keys_file");
    keys = {{.secret = text}};
  }
  std::erase_if(keys, [](const Key& key) {
    return std::ranges::none_of(kSigningAlgorithms, [&key](const auto& algorithm) { return IsFitFor(key, algorithm); });
  });
  if (keys.empty()) {
    return absl::InvalidArgumentError(
        source == Source::kSecretFile
            ? "is empty"
            : "has no public key for signatures, as a JWKS or in PEM. An RSA key needs 2048 to 8192 bits");
  }
  if (keys.size() > kMaxKeys) return absl::InvalidArgumentError("has more than 100 keys");
  set->text_ = std::move(text);
  return set;
}

Verdict KeySet::Verify(std::string_view algorithm, std::string_view key_id, std::string_view message,
                       std::string_view signature) const {
  if (std::ranges::count(kSigningAlgorithms, algorithm, &SigningAlgorithm::name) == 0) return Verdict::kWrongAlgorithm;
  Verdict verdict = Verdict::kUnknownKey;
  for (const Key& key : keys_) {
    if (!key_id.empty() && !key.id.empty() && key.id != key_id) continue;
    const auto* const fitting = std::ranges::find_if(
        kSigningAlgorithms, [&](const SigningAlgorithm& of) { return of.name == algorithm && IsFitFor(key, of); });
    if (fitting == kSigningAlgorithms.end()) {
      if (verdict == Verdict::kUnknownKey) verdict = Verdict::kWrongAlgorithm;
    } else if (HasSigned(key, *fitting, message, std::string(signature))) {
      return Verdict::kValid;
    } else {
      verdict = Verdict::kBadSignature;
      ERR_clear_error();
    }
  }
  return verdict;
}

}  // namespace hotkv::tokens
