// Applies a changed configuration to a running daemon.
#pragma once

#include "server/services.h"

namespace npud {

// Applies the rules, the credentials and the log level that `reread` returns, and then reads the
// models folder again. A part that fails stays as it was, and the log says why. This blocks while
// models load, unless `stop_token` fires. Only one thread at a time may call it.
void Reload(Services& services, const std::function<Config()>& reread,
            const std::stop_token& stop_token);

}  // namespace npud
