// What happened between two of the daemon's reports.
#pragma once

#include "npud/v1/session.pb.h"

namespace npud::npuctl {

struct Activity {
  using Report = v1::session::Status;

  // Times are the means of the jobs that ended, and NaN if none did.
  struct Work {
    double share = 0;  // of the cores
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
    double taken = 0;  // the part of its time that other processes took from running jobs
    uint64_t refused = 0;
    uint64_t expired = 0;
    uint64_t failed = 0;
  };

  struct Client {
    const Report::Client* facts;  // in the later report
    Work work;                    // its share is of all the devices
  };

  Activity(const Report& before, const Report& now);

  double seconds;
  std::vector<Device> devices;
  std::vector<Client> clients;  // the largest share first
  double others_share = 0;      // of those that have left, or that the asker may not see
};

}  // namespace npud::npuctl
