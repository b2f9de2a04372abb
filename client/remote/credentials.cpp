#include "client/remote/credentials.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>

#include "proto/address.h"
#include "proto/base/error.h"
#include "proto/base/files.h"
#include "proto/base/tls.h"

namespace npud::remote {
namespace {

namespace fs = std::filesystem;

std::string ReadToken(const fs::path& path) {
  std::vector<std::string> lines = ReadLines(path);
  std::erase(lines, "");
  if (lines.size() != 1 ||
      !std::ranges::all_of(lines[0], [](char c) { return c > ' ' && c <= '~'; })) {
    throw Error(Code::kInvalidArgument, "{} must hold the token alone, without its name",
                path.native());
  }
  return lines[0];
}

// Returns the file's certificates in PEM form, without any text that an editor put around them.
std::string ReadCertificates(const fs::path& path) {
  std::string pem;
  for (const tls::Certificate& each : tls::ParseCertificates(ReadFile(path)))
    pem += tls::ToPem(*each);
  ERR_clear_error();
  if (pem.empty())
    throw Error(Code::kInvalidArgument, "{} holds no certificate in PEM form", path.native());
  return pem;
}

}  // namespace

Credentials ReadCredentials() {
  const char* variable = std::getenv("NPUD_CREDENTIALS");
  if (variable == nullptr || *variable == '\0') return {};
  const fs::path folder = variable;
  Credentials credentials;
  if (fs::exists(folder / "ca.pem")) credentials.authority = ReadCertificates(folder / "ca.pem");
  if (fs::exists(folder / "token")) credentials.token = ReadToken(folder / "token");
  if (fs::exists(folder / "cert.pem")) {
    credentials.certificate = ReadCertificates(folder / "cert.pem");
    credentials.key = ReadFile(folder / "key.pem");
    if (!tls::ParseKey(credentials.key)) {
      throw Error(Code::kInvalidArgument, "{} holds no key in PEM form and without a password",
                  (folder / "key.pem").native());
    }
  }
  if ((credentials.authority + credentials.token + credentials.certificate).empty()) {
    throw Error(Code::kInvalidArgument,
                "NPUD_CREDENTIALS must name a folder with a ca.pem, a token or a cert.pem");
  }
  return credentials;
}

std::string CertificateErrorOf(const std::string& address, const Credentials& credentials) {
  const tls::Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_client_method()));
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  if (credentials.authority.empty()) SSL_CTX_set_default_verify_paths(context.get());
  for (const tls::Certificate& each : tls::ParseCertificates(credentials.authority)) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), each.get());
  }
  const tls::Bio connection(BIO_new_ssl_connect(context.get()));
  SSL* session = nullptr;
  BIO_get_ssl(connection.get(), &session);
  SSL_set1_host(session, SplitAddress(address).host.c_str());
  BIO_set_conn_hostname(connection.get(), address.c_str());
  BIO_do_connect_retry(connection.get(), /*timeout=*/2, /*nap_milliseconds=*/20);
  ERR_clear_error();
  const long verdict = SSL_get_verify_result(session);
  return verdict == X509_V_OK ? "" : X509_verify_cert_error_string(verdict);
}

}  // namespace npud::remote
