// Holds the daemon's own certificate, and checks the tokens and certificates by which network
// callers prove who they are.
#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "proto/base/mutex.h"
#include "proto/base/time.h"

struct x509_store_st;

namespace npud {

// A path is empty if its setting was not given.
struct CredentialFiles {
  std::filesystem::path certificate;
  std::filesystem::path key;
  std::filesystem::path tokens;
  std::filesystem::path client_ca;
};

// Authenticates network callers for the gRPC and HTTP front ends. This class is thread-safe.
class Credentials {
 public:
  // Reads the files. If one is bad, throws an Error that names it and quotes none of its secrets.
  explicit Credentials(CredentialFiles files);

  // Reads the tokens and the client CA again. If that throws, the old ones stay in force.
  void Reload();

  // These return the daemon's certificate and key in PEM form, or empty strings without TLS.
  const std::string& certificate() const { return certificate_; }
  const std::string& key() const { return key_; }

  bool tls() const { return !certificate_.empty(); }
  bool takes_certificates() const { return !files_.client_ca.empty(); }
  bool required() const { return takes_certificates() || !files_.tokens.empty(); }

  // Returns the caller's name, or "" if no credentials are required. `authorization` is the value
  // of that header, and `chain` is the unverified PEM chain that the caller presented in the
  // handshake. Throws kUnauthenticated with the cause.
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
  // Names are keyed by the token's hash, so that the timing of a lookup reveals nothing of a token.
  std::map<std::string, std::string> names_ NPUD_GUARDED_BY(mutex_);
  std::shared_ptr<x509_store_st> authority_ NPUD_GUARDED_BY(mutex_);
  // This caches recent successful verifications by their PEM chain.
  std::map<std::string, Verified, std::less<>> verified_ NPUD_GUARDED_BY(mutex_);
};

}  // namespace npud
