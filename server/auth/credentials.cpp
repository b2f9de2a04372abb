#include "server/auth/credentials.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <boost/algorithm/string/predicate.hpp>
#include <sstream>

#include "proto/base/error.h"
#include "proto/base/files.h"
#include "proto/base/sha256.h"
#include "proto/base/tls.h"

namespace npud {
namespace {

namespace fs = std::filesystem;

constexpr size_t kShortestToken = 16;
constexpr size_t kMaxNameBytes = 64;
constexpr size_t kMaxVerified = 4096;
constexpr Duration kVerifiedTtl = std::chrono::seconds(10);

std::string HashOf(std::string_view token) { return Sha256(std::as_bytes(std::span(token))); }

std::vector<tls::Certificate> ReadCertificates(const fs::path& path) {
  std::vector<tls::Certificate> certificates = tls::ParseCertificates(ReadFile(path));
  if (certificates.empty())
    throw Error(Code::kInvalidArgument, "{} holds no certificate in PEM form", path.native());
  return certificates;
}

std::map<std::string, std::string> ReadTokens(const fs::path& path) {
  std::map<std::string, std::string> names;
  for (size_t number = 0; const std::string& line : ReadLines(path)) {
    ++number;
    if (line.empty()) continue;
    const auto bad = [&](std::string_view problem) {
      return Error(Code::kInvalidArgument, "{}:{}: {}", path.native(), number, problem);
    };
    std::string name;
    std::string token;
    std::string rest;
    std::istringstream(line) >> name >> token >> rest;
    if (token.empty() || !(rest.empty() || rest[0] == '#') ||
        name != Printable(name, kMaxNameBytes)) {
      throw bad(Format("write a name of up to {} bytes, a space, and its token", kMaxNameBytes));
    }
    if (token.size() < kShortestToken)
      throw bad(Format("a token needs at least {} characters", kShortestToken));
    if (names.emplace(HashOf(token), name).first->second != name)
      throw bad("another name has this token");
  }
  return names;
}

std::shared_ptr<X509_STORE> ReadAuthority(const fs::path& path) {
  std::shared_ptr<X509_STORE> store(X509_STORE_new(), X509_STORE_free);
  for (const tls::Certificate& certificate : ReadCertificates(path))
    X509_STORE_add_cert(store.get(), certificate.get());
  return store;
}

// Verifies a PEM chain, and returns its first certificate's common name. Throws kUnauthenticated.
std::string Verify(std::string_view chain, X509_STORE& authority) {
  const std::vector<tls::Certificate> certificates = tls::ParseCertificates(chain);
  if (certificates.empty())
    throw Error(Code::kUnauthenticated, "the client certificate is unreadable");
  const tls::Owned<OPENSSL_STACK, OPENSSL_sk_free> others(OPENSSL_sk_new_null());
  for (const tls::Certificate& certificate : certificates)
    OPENSSL_sk_push(others.get(), certificate.get());
  const tls::Owned<X509_STORE_CTX, X509_STORE_CTX_free> check(X509_STORE_CTX_new());
  X509_STORE_CTX_init(check.get(), &authority, certificates[0].get(),
                      reinterpret_cast<STACK_OF(X509)*>(others.get()));
  X509_STORE_CTX_set_purpose(check.get(), X509_PURPOSE_SSL_CLIENT);
  const bool valid = X509_verify_cert(check.get()) == 1;
  ERR_clear_error();  // Otherwise the thread's next TLS call would report this error.
  if (!valid) {
    throw Error(Code::kUnauthenticated, "the client certificate is refused: {}",
                X509_verify_cert_error_string(X509_STORE_CTX_get_error(check.get())));
  }
  const X509_NAME* subject = X509_get_subject_name(certificates[0].get());
  const X509_NAME_ENTRY* entry =
      X509_NAME_get_entry(subject, X509_NAME_get_index_by_NID(subject, NID_commonName, -1));
  std::string name = tls::Written([&](BIO* bio) {
    if (entry != nullptr)
      ASN1_STRING_print_ex(bio, X509_NAME_ENTRY_get_data(entry), ASN1_STRFLGS_UTF8_CONVERT);
  });
  if (name.empty() || name != Printable(name, kMaxNameBytes)) {
    throw Error(Code::kUnauthenticated,
                "the client certificate needs a common name of up to {} printable bytes",
                kMaxNameBytes);
  }
  return name;
}

}  // namespace

Credentials::Credentials(CredentialFiles files) : files_(std::move(files)) {
  Reload();
  if (files_.certificate.empty()) return;
  const std::vector<tls::Certificate> chain = ReadCertificates(files_.certificate);
  const tls::Key key = tls::ParseKey(ReadFile(files_.key));
  if (!key || X509_check_private_key(chain[0].get(), key.get()) != 1) {
    throw Error(Code::kInvalidArgument,
                "{} is not the key of {}, in PEM form and without a password", files_.key.native(),
                files_.certificate.native());
  }
  if (X509_cmp_current_time(X509_get0_notAfter(chain[0].get())) <= 0) {
    throw Error(Code::kInvalidArgument, "the certificate in {} has expired; renew it",
                files_.certificate.native());
  }
  ERR_clear_error();
  certificate_ = ReadFile(files_.certificate);
  key_ = ReadFile(files_.key);
}

void Credentials::Reload() {
  auto names = files_.tokens.empty() ? decltype(names_)() : ReadTokens(files_.tokens);
  auto authority = takes_certificates() ? ReadAuthority(files_.client_ca) : nullptr;
  ERR_clear_error();
  const Lock lock(mutex_);
  names_ = std::move(names);
  authority_ = std::move(authority);
  verified_.clear();
}

std::string Credentials::Authenticate(std::string_view authorization, std::string_view chain) {
  if (!required()) return {};
  const bool takes_tokens = !files_.tokens.empty();
  if (takes_tokens && !authorization.empty()) return NameOfToken(authorization);
  if (takes_certificates() && !chain.empty()) return NameOfCertificate(chain);
  throw Error(Code::kUnauthenticated, "this daemon needs {}{}{}",
              takes_tokens ? "a bearer token" : "",
              takes_tokens && takes_certificates() ? " or " : "",
              takes_certificates() ? "a client certificate" : "");
}

std::string Credentials::NameOfToken(std::string_view authorization) const {
  constexpr std::string_view kScheme = "Bearer ";
  if (!boost::algorithm::istarts_with(authorization, kScheme)) {
    throw Error(Code::kUnauthenticated, "the authorization must be \"Bearer TOKEN\"");
  }
  const std::string hash = HashOf(authorization.substr(kScheme.size()));
  const Lock lock(mutex_);
  const auto found = names_.find(hash);
  if (found == names_.end())
    throw Error(Code::kUnauthenticated, "the token is not one of this daemon's");
  return found->second;
}

std::string Credentials::NameOfCertificate(std::string_view chain) {
  const Time now = Clock::now();
  std::shared_ptr<X509_STORE> authority;
  {
    const Lock lock(mutex_);
    const auto found = verified_.find(chain);
    if (found != verified_.end() && now < found->second.until) return found->second.name;
    authority = authority_;
  }
  std::string name = Verify(chain, *authority);
  const Lock lock(mutex_);
  // A reload may have replaced the authority meanwhile, and its verdicts must not outlast it.
  if (authority != authority_) return name;
  if (verified_.size() == kMaxVerified) verified_.clear();
  verified_[std::string(chain)] = {name, now + kVerifiedTtl};
  return name;
}

}  // namespace npud
