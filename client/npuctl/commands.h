// Declares npuctl's subcommands. Each returns the text to print, or throws.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace npud::npuctl {

std::string Status(bool json);
std::string SaveTrace(const std::string& path);

struct TopOptions {
  double interval = 1;
  int count = 0;  // Zero means that there is no limit.
  bool json = false;
};

// Prints each view itself, instead of returning text.
void Top(const TopOptions& options);

// These manage the models served by name. ListModels() sets `broken` if a file failed to load.
std::string ListModels(bool reload, bool json, bool& broken);
std::string AddModel(const std::string& name, const std::string& path);
std::string RemoveModel(const std::string& name);

struct CredentialsOptions {
  std::string folder;
  std::vector<std::string> hosts;
  std::vector<std::string> clients;
  bool mutual_tls = false;
  bool no_upload = false;
  int days = 825;
};

std::string MakeCredentials(const CredentialsOptions& options);

// Holds the options as the user typed them. Those that name a tensor have the form NAME=VALUE.
struct PackOptions {
  std::string input;
  std::string output;
  std::vector<std::string> shapes;
  std::optional<int64_t> max_batch;
  std::optional<bool> merge;
  std::vector<std::string> input_types;
  std::vector<std::string> output_types;
  std::vector<std::string> outputs;
  std::vector<std::string> images;
  std::vector<float> mean;
  std::vector<float> deviation;
  std::optional<std::string> resize;
  std::optional<float> pad;
  std::optional<std::string> yuv;
  std::optional<std::string> private_data;  // This is the path of a file.
};

std::string Pack(const PackOptions& options);
std::string Inspect(const std::string& path);

struct RunOptions {
  std::string model;
  std::vector<std::string> inputs;
  uint32_t device = 0;
  std::string save;   // If set, the outputs are written to this folder.
  std::string trace;  // If set, the profile is written to this file.
};

std::string Run(const RunOptions& options);
std::string Profile(const RunOptions& options);

struct BenchOptions {
  double seconds = 3;
  uint32_t jobs = 1;
  double rate = 0;  // This is in jobs a second. Zero runs them back to back.
  std::string priority;
  bool json = false;
};

std::string Bench(const RunOptions& run, const BenchOptions& options);

}  // namespace npud::npuctl
