// Works out what happened between two of the daemon's status reports.
#pragma once

#include "npud/v1/session.pb.h"

namespace npud::npuctl {

struct Activity {
  using Report = v1::session::Status;

  // The times are means, in seconds, over the jobs that ended. They are NaN if none did.
  struct Work {
    double share = 0;  // This is the fraction of the cores' time that was used.
    double jobs_per_second = 0;
    double urgent_part = 0;
    double queued = 0;
    double running = 0;
    double preempted = 0;
  };

  struct Device {
    Work all;
    Work high;
    Work normal;
    double taken = 0;  // Other processes took this fraction of its time from running jobs.
    uint64_t refused = 0;
    uint64_t expired = 0;
    uint64_t failed = 0;
  };

  struct Client {
    const Report::Client* facts;  // This points into the later report.
    Work work;                    // Its share is a fraction of all the devices together.
  };

  Activity(const Report& before, const Report& now);

  double seconds;
  std::vector<Device> devices;
  std::vector<Client> clients;  // The client with the largest share is first.
  // This share went to clients that have left, or that the caller may not see.
  double others_share = 0;
};

}  // namespace npud::npuctl
