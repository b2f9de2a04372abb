// The daemon's own certificate, and the tokens and certificates by which network callers prove who
// they are.
#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "proto/base/mutex.h"
#include "proto/base/time.h"

struct x509_store_st;

namespace npud {

// Each may be empty.
struct CredentialFiles {
  std::filesystem::path certificate;
  std::filesystem::path key;
  std::filesystem::path tokens;
  std::filesystem::path client_ca;
};

// Thread-safe.
class Credentials {
 public:
  // Throws an Error that names the file, and none of its secrets.
  explicit Credentials(CredentialFiles files);

  // Reads the tokens and the clients' authority again. If that throws, the old ones stay.
  void Reload();

  // In PEM; empty without TLS.
  const std::string& certificate() const { return certificate_; }
  const std::string& key() const { return key_; }

  bool tls() const { return !certificate_.empty(); }
  bool takes_certificates() const { return !files_.client_ca.empty(); }
  bool required() const { return takes_certificates() || !files_.tokens.empty(); }

  // The caller's name, or "" if none is required. `authorization` is the header; `chain` is the PEM
  // that the caller presented in the handshake, unverified. Throws kUnauthenticated with the cause.
  std::string Authenticate(std::string_view authorization, std::string_view chain);

 private:
  struct Verified {
    std::string name;
    Time until;
  };

  std::string NameOfToken(std::string_view authorization) const;
  std::string NameOfCertificate(std::string_view chain);

  const CredentialFiles files_;
  std::string certificate_;
  std::string key_;

  mutable Mutex mutex_;
  // By the token's hash, so that the time of a search tells nothing of it.
  std::map<std::string, std::string> names_ NPUD_GUARDED_BY(mutex_);
  std::shared_ptr<x509_store_st> authority_ NPUD_GUARDED_BY(mutex_);
  std::map<std::string, Verified, std::less<>> verified_ NPUD_GUARDED_BY(mutex_);  // by chain
};

}  // namespace npud
