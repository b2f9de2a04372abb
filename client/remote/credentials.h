// Reads the folder NPUD_CREDENTIALS, which holds any of ca.pem, token, and cert.pem with key.pem.
#pragma once

#include <string>

namespace npud::remote {

// Each field is empty if its file is absent.
struct Credentials {
  std::string authority;
  std::string token;
  std::string certificate;
  std::string key;
};

// Throws an Error that names the file, and none of its secrets.
Credentials ReadCredentials();

// Returns why the certificate of the daemon at `address` is not trusted, which gRPC does not say.
// It makes a TLS connection of its own, and returns "" if that shows no reason.
std::string CertificateErrorOf(const std::string& address, const Credentials& credentials);

}  // namespace npud::remote
