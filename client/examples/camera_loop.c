/* Runs a camera loop that drops frames when the device is busy, so that its results stay fresh.
 *
 *   camera_loop PACKED_MODEL FRAMES_PER_SECOND FRAMES
 */
#include <npud.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "session.h"

enum { kBuffers = 2 };
static const float kBusyRate = 25; /* This is a percentage of the queue, over all clients. */

typedef struct Frame {
  T_TY_TaskInput input;
  T_TY_TaskOutput output;
  TY_NPU_NN_HANDLE job;
  int in_flight;
} Frame;

static int done, dropped, late;

/* Stands in for the camera. */
static void Capture(Frame* frame, int number) {
  memset(PointerTo(frame->input.dataIn), number, frame->input.dataIn.size);
}

static void Collect(Frame* frame, int wait) {
  if (!frame->in_flight) return;
  E_TY_Bool finished = E_TY_FALSE;
  const int32_t code = TY_NPU_Query(E_TY_NPU_ID_0, frame->job, &finished, wait);
  if (code != NPUD_ERR_DEADLINE) Check(code);
  late += code == NPUD_ERR_DEADLINE;
  done += finished == E_TY_TRUE; /* A real program would use frame->output here. */
  frame->in_flight = code == 0 && !finished;
}

/* Returns whether the frame was sent. */
static int Offer(const Session* session, Frame* frame, int number) {
  T_TY_NpuPayLoadInfo load;
  Check(TY_NPU_QueryLoad(E_TY_NPU_ID_0, &load));
  if (frame == NULL || load.rate >= kBusyRate) return 0;
  Capture(frame, number);
  const int32_t code = TY_NPU_ForwardAsync(session->task, E_TY_NPU_ID_0, 1, &frame->input, 1,
                                           &frame->output, &frame->job);
  if (code == NPUD_ERR_QUEUE_FULL) return 0; /* The queue filled after the load was read. */
  Check(code);
  return frame->in_flight = 1;
}

int main(int argc, char** argv) {
  const double rate = argc == 4 ? strtod(argv[2], NULL) : 0;
  const long count = argc == 4 ? strtol(argv[3], NULL, 10) : 0;
  if (!(rate >= 1) || count < 1) {
    fprintf(stderr, "usage: camera_loop PACKED_MODEL FRAMES_PER_SECOND FRAMES\n");
    return 2;
  }
  static Session session;
  static Frame frames[kBuffers];
  OpenSession(&session, argv[1]);
  for (int i = 0; i < kBuffers; ++i) {
    frames[i].input = AllocateFrame(E_TY_PIXEL_FORMAT_YUV_SEMIPLANAR_420, 1280, 720);
    frames[i].output = AllocateOutput(&session);
  }
  const double period = 1000 / rate;
  /* A frame that is two periods old is not worth running. */
  npud_set_deadline((uint64_t)(2 * period * 1000));

  const double start = NowInMilliseconds();
  for (int number = 0; number < count; ++number) {
    const double early = start + number * period - NowInMilliseconds();
    if (early > 0) usleep((useconds_t)(early * 1000));
    Frame* spare = NULL;
    for (int i = 0; i < kBuffers; ++i) {
      Collect(&frames[i], 0);
      if (!frames[i].in_flight) spare = &frames[i];
    }
    dropped += !Offer(&session, spare, number);
  }
  for (int i = 0; i < kBuffers; ++i) Collect(&frames[i], 1);

  printf("%ld frames: %d done, %d dropped by load, %d too late\n", count, done, dropped, late);
  CloseSession(&session);
  return 0;
}
