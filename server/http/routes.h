// Serves the HTTP routes of the Open Inference Protocol and of monitoring. It knows no sockets.
#pragma once

#include <functional>

#include "server/services.h"

namespace npud {

struct HttpRequest {
  bool post = false;
  std::vector<std::string> path;  // These are the path's segments, percent-decoded.
  std::string json_length;        // This is the header Inference-Header-Content-Length.
  std::string body;
  std::shared_ptr<CallerState> caller;     // This is null if is_public().
  std::shared_ptr<const Identity> viewer;  // This is null unless is_monitoring().
  std::function<bool()> caller_has_left;   // This is as in Job.

  // Health probes and the status page's own files need no credentials.
  bool is_public() const {
    return is_page() || (path.size() == 3 && path[0] == "v2" && path[1] == "health");
  }
  bool is_page() const { return !post && (path.empty() || path[0] == "page"); }
  bool is_monitoring() const {
    return !post && path.size() == 1 &&
           (path[0] == "metrics" || path[0] == "status.json" || path[0] == "trace.json");
  }
  bool is_upload() const {
    return path.size() == 5 && path[1] == "repository" && path[4] == "load";
  }
};

struct HttpResponse {
  unsigned status = 200;
  std::string body;
  std::optional<size_t> json_length;  // This is set if binary tensors follow the JSON.
  std::string_view type = "application/json";
};

HttpResponse HttpFailure(unsigned status, std::string_view message);
HttpResponse HttpFailure(const std::exception& exception);

// Returns the text as a JSON string, in quotes.
std::string Quoted(const std::string& text);

// Makes the response, which may take time, and may throw.
using HttpAnswer = std::move_only_function<HttpResponse()>;

// Starts to serve a request, and never blocks for long. Unless it throws, it calls `answered` once,
// on any thread. Returns the request's job, or null if it has none.
std::shared_ptr<Job> RouteHttp(Services& services, HttpRequest request,
                               const std::function<void(HttpAnswer)>& answered);

}  // namespace npud
