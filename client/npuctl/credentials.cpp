// Implements `npuctl credentials`, which keeps a private certificate authority and issues
// credentials to a daemon and its clients.

#include <arpa/inet.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

#include <boost/algorithm/hex.hpp>
#include <format>
#include <sstream>

#include "client/npuctl/commands.h"
#include "proto/base/error.h"
#include "proto/base/files.h"
#include "proto/base/tls.h"

namespace npud::npuctl {
namespace {

namespace fs = std::filesystem;
using Extensions = std::vector<std::pair<int, std::string>>;

constexpr int kAuthorityDays = 20 * 365;

struct Signed {
  tls::Key key;
  tls::Certificate certificate;
};

void Must(bool succeeded) {
  if (!succeeded) throw Error(Code::kInternal, "OpenSSL cannot make a key or a certificate");
}

// Makes a key and its certificate, which is self-signed if `issuer` is null.
Signed Issue(const std::string& name, int days, const Extensions& extensions,
             const Signed* issuer) {
  Signed made{tls::Key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")),
              tls::Certificate(X509_new())};
  const Signed& signer = issuer != nullptr ? *issuer : made;
  X509* certificate = made.certificate.get();
  uint64_t serial = 0;
  Must(made.key && RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) == 1);
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial);
  // The certificate is valid from a day ago, because machines' clocks differ.
  X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, nullptr);
  X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, nullptr);
  X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_UTF8,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get()));
  X509_set_pubkey(certificate, made.key.get());
  X509V3_CTX context{};
  X509V3_set_ctx(&context, signer.certificate.get(), certificate, nullptr, nullptr, 0);
  Extensions all = {{NID_subject_key_identifier, "hash"},
                    {NID_authority_key_identifier, "keyid:always"}};
  all.insert(all.end(), extensions.begin(), extensions.end());
  for (const auto& [id, value] : all) {
    const tls::Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()));
    Must(extension && X509_add_ext(certificate, extension.get(), -1) == 1);
  }
  Must(X509_sign(certificate, signer.key.get(), EVP_sha256()) > 0);
  return made;
}

void Save(const Signed& pair, const fs::path& certificate, const fs::path& key) {
  WriteFile(key, tls::Written([&](BIO* bio) {
              PEM_write_bio_PrivateKey(bio, pair.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
            }));
  WriteFile(certificate, tls::ToPem(*pair.certificate));
}

Signed OpenAuthority(const fs::path& folder) {
  if (!fs::exists(folder / "ca.pem")) {
    Save(Issue("npud authority", kAuthorityDays,
               {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                {NID_key_usage, "critical,keyCertSign"}},
               nullptr),
         folder / "ca.pem", folder / "ca.key");
  }
  std::vector<tls::Certificate> certificates = tls::ParseCertificates(ReadFile(folder / "ca.pem"));
  tls::Key key = tls::ParseKey(ReadFile(folder / "ca.key"));
  if (certificates.empty() || !key)
    throw Error(Code::kInvalidArgument, "ca.pem or ca.key in {} is damaged", folder.native());
  return {std::move(key), std::move(certificates[0])};
}

void CheckWord(const std::string& word, std::string_view marks, std::string_view what) {
  constexpr size_t kLongest = 64;
  const auto allowed = [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || marks.contains(c);
  };
  if (word.empty() || word[0] == '.' || (what == "client" && word.size() > kLongest) ||
      !std::ranges::all_of(word, allowed)) {
    throw Error(Code::kInvalidArgument, "\"{}\" is no {} name; use letters, digits and {}",
                Printable(word), what, marks);
  }
}

std::string AlternativeNames(const std::vector<std::string>& hosts) {
  std::string names = "DNS:localhost,IP:127.0.0.1,IP:::1";
  for (const std::string& host : hosts) {
    in6_addr number{};
    const bool numeric = inet_pton(AF_INET, host.c_str(), &number) == 1 ||
                         inet_pton(AF_INET6, host.c_str(), &number) == 1;
    if (!numeric) CheckWord(host, ".-_*", "host");
    names += (numeric ? ",IP:" : ",DNS:") + host;
  }
  return names;
}

std::string NewToken() {
  std::array<unsigned char, 32> bytes{};
  Must(RAND_bytes(bytes.data(), bytes.size()) == 1);
  std::string token;
  boost::algorithm::hex_lower(bytes, std::back_inserter(token));
  return token;
}

// Replaces the token of `name` in the file. An empty `token` only removes the old one.
void SetToken(const fs::path& file, const std::string& name, const std::string& token) {
  std::istringstream before(ReadTextFile(file));
  std::string text;
  for (std::string line, first; std::getline(before, line); first.clear()) {
    std::istringstream(line) >> first;
    if (first != name) text += line + "\n";
  }
  WriteFile(file, token.empty() ? text : std::format("{}{} {}\n", text, name, token));
}

void AddClient(const fs::path& folder, const std::string& name, const Signed& authority,
               const CredentialsOptions& options) {
  const fs::path own = folder / "clients" / name;
  const bool is_new = fs::create_directories(own);
  for (const char* file : {"token", "cert.pem", "key.pem"}) fs::remove(own / file);
  WriteFile(own / "ca.pem", tls::ToPem(*authority.certificate));
  const std::string token = options.mutual_tls ? "" : NewToken();
  SetToken(folder / "tokens", name, token);
  if (options.mutual_tls) {
    Save(Issue(name, options.days, {{NID_ext_key_usage, "clientAuth"}}, &authority),
         own / "cert.pem", own / "key.pem");
  } else {
    WriteFile(own / "token", token + "\n");
  }
  if (!is_new) return;
  WriteFile(folder / "npud.toml", std::format("{}\n[[rule]]\nidentity = \"{}\"\nupload = {}\n",
                                              ReadFile(folder / "npud.toml"), name,
                                              options.no_upload ? "false" : "true"));
}

}  // namespace

std::string MakeCredentials(const CredentialsOptions& options) {
  const fs::path folder = fs::absolute(options.folder).lexically_normal();
  const std::string names = AlternativeNames(options.hosts);
  for (const std::string& name : options.clients) CheckWord(name, ".-_@", "client");
  if (options.hosts.empty() && !fs::exists(folder / "server.pem")) {
    throw Error(Code::kInvalidArgument,
                "give a --host: the name or the address by which clients reach the daemon");
  }
  umask(0077);
  fs::create_directories(folder);
  const Signed authority = OpenAuthority(folder);
  if (!options.hosts.empty()) {
    Save(Issue("npud", options.days,
               {{NID_ext_key_usage, "serverAuth"}, {NID_subject_alt_name, names}}, &authority),
         folder / "server.pem", folder / "server.key");
  }
  if (!fs::exists(folder / "tokens"))
    WriteFile(folder / "tokens", "# A name and its token on each line.\n");
  if (!fs::exists(folder / "npud.toml")) {
    WriteFile(folder / "npud.toml",
              "tls-cert = \"server.pem\"\ntls-key = \"server.key\"\ntokens = \"tokens\"\nclient-ca "
              "= \"ca.pem\"\n");
  }
  std::string text = std::format("Start the daemon with: npud --config {} --listen 0.0.0.0:8001\n",
                                 (folder / "npud.toml").native());
  for (const std::string& name : options.clients) {
    AddClient(folder, name, authority, options);
    text += std::format("Give {} the folder {}, for NPUD_CREDENTIALS\n", name,
                        (folder / "clients" / name).native());
  }
  return text;
}

}  // namespace npud::npuctl
