#include "runtime/worker/onnx/engine_message.h"

#include <algorithm>
#include <array>
#include <format>
#include <optional>
#include <vector>

#include "proto/base/text.h"
#include "proto/model_format/onnx_versions.h"

namespace npud::onnx {
namespace {

using std::string_view;
using Fields = std::vector<string_view>;

// If `text` starts with the first of `marks` and holds the others in order, moves it past the last
// and returns what lay between them.
std::optional<Fields> Consume(string_view& text, std::initializer_list<string_view> marks) {
  Fields fields;
  string_view rest = text;
  if (!rest.starts_with(*marks.begin())) return {};
  for (const string_view mark : marks) {
    const size_t at = rest.find(mark);
    if (at == string_view::npos) return {};
    fields.push_back(rest.substr(0, at));
    rest.remove_prefix(at + mark.size());
  }
  text = rest;
  fields.erase(fields.begin());
  return fields;
}

// Takes what precedes the first space that is not within brackets.
string_view TakeWord(string_view& text) {
  size_t end = 0;
  for (int depth = 0; end < text.size() && (text[end] != ' ' || depth > 0); ++end) {
    if (text[end] == '(' || text[end] == '[') ++depth;
    if (text[end] == ')' || text[end] == ']') --depth;
  }
  const string_view word = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  return word;
}

// An example is "matmul_helper.h:59".
bool IsSourceLine(string_view word) {
  constexpr std::array kEndings = {".cc:", ".cpp:", ".cu:", ".cuh:", ".h:", ".hpp:"};
  const string_view file = word.substr(0, word.find_last_not_of("0123456789") + 1);
  return file.size() < word.size() &&
         std::ranges::any_of(kEndings, [&](const char* each) { return file.ends_with(each); });
}

// Takes a function's signature, and returns its name with its parameters.
string_view TakeSignature(string_view& text) {
  string_view rest = text;
  string_view function;
  while (!rest.empty() && !function.contains('(')) function = TakeWord(rest);
  if (!function.contains('(')) return {};
  while (rest.starts_with("const ") || rest.starts_with("mutable ") || rest.starts_with("[with "))
    TakeWord(rest);
  text = rest;
  return function;
}

// When a kernel refuses its attributes, only its constructor's name tells the operator.
std::string OperatorMadeBy(string_view function) {
  if (!function.ends_with("(const onnxruntime::OpKernelInfo&)")) return "";
  const string_view qualified = function.substr(0, function.rfind('('));
  const string_view name = qualified.substr(qualified.rfind(':') + 1);
  const bool shared = name.ends_with("Base") || name.ends_with("Attributes");
  return shared ? "" : std::format("{}: ", name);
}

// Takes a place in the engine's source, with the assertion that failed there, and returns what is
// worth saying of them.
std::optional<std::string> TakeSource(string_view& text) {
  const string_view place = text.substr(0, text.find(' '));
  if (!IsSourceLine(place)) return {};
  TakeWord(text);
  // A full path comes with a signature, and a file's name with only a function's.
  std::string kept = OperatorMadeBy(place.contains('/') ? TakeSignature(text) : TakeWord(text));
  if (const auto assertion = Consume(text, {"", " was false."})) {
    text.remove_prefix(std::min(text.find_first_not_of(" \n"), text.size()));
    if (text.empty()) kept += std::format("the engine requires that {}", assertion->front());
  }
  return kept;
}

std::string NodeLabel(string_view type, string_view name) {
  Consume(name, {std::format("{}:", type)});  // The loader starts each node's name with its type.
  return name.empty() ? std::format("{}: ", type) : std::format("{} node \"{}\": ", type, name);
}

// Takes one of the phrases that the engine puts before a cause, and returns what stands for it.
std::optional<std::string> TakePreamble(string_view& text) {
  if (const auto node = Consume(text, {"Non-zero status code returned while running ",
                                       " node. Name:'", "' Status Message: "}))
    return NodeLabel(node->at(0), node->at(1));
  if (const auto node = Consume(text, {"Node (", ") Op (", ") "}))
    return NodeLabel(node->at(1), node->at(0));
  if (const auto node = Consume(text, {"In Node, (\"", "\", ", ", \"", " , Error "}))
    return NodeLabel(node->at(1), node->at(0));
  if (Consume(text, {"[ONNXRuntimeError] : ", " : ", " : "}) ||
      Consume(text, {"Load model from ", " failed:"}))
    return "";
  for (const char* noise :
       {"Exception during initialization: ", "Exception during loading: ",
        "Failed to load model with error: ", "Fatal error: ", "This is an invalid model. ",
        "[ShapeInferenceError] ", "[TypeInferenceError] "}) {
    if (Consume(text, {noise})) return "";
  }
  return TakeSource(text);
}

std::optional<std::string> TooNew(string_view text, string_view engine_version) {
  if (const auto found =
          Consume(text, {"Unsupported model IR version: ", ", max supported IR version: "}))
    return TooNewText("IR version", found->at(0), text, engine_version);
  if (const auto found = Consume(text, {"ONNX Runtime only *guarantees*", ". Opset ", " ",
                                        "support for domain ", " is till opset ", "."}))
    return TooNewText(std::format("{} opset", found->at(3)), found->at(1), found->at(4),
                      engine_version);
  return {};
}

}  // namespace

std::string PlainMessage(string_view message, string_view engine_version) {
  // A model's names can make a message of any length, of which users see only the start.
  constexpr size_t kMaxBytes = 16'384;
  message = message.substr(0, kMaxBytes);
  message = message.substr(0, message.find_last_not_of(" \n") + 1);
  std::string plain;
  while (!message.empty()) {
    if (const auto too_new = TooNew(message, engine_version)) return *too_new;
    if (const auto replacement = TakePreamble(message)) {
      plain += *replacement;
    } else {
      const size_t length = std::min(message.find(' '), message.size() - 1) + 1;
      plain += message.substr(0, length);
      message.remove_prefix(length);
    }
  }
  return plain;
}

}  // namespace npud::onnx
