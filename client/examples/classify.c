/* Names what is in a photo, with an ImageNet classifier. Only the vendor's API is used.
 *
 *   classify PACKED_MODEL LABELS.txt PHOTO
 */
#include <math.h>
#include <stb_image.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "session.h"

enum { kClasses = 1000, kRuns = 20, kShown = 3 };

/* The daemon scales and normalises the ROI, which is the square that ImageNet models expect. */
static T_TY_TaskInput ReadPhoto(const char* path) {
  int width = 0;
  int height = 0;
  unsigned char* pixels = stbi_load(path, &width, &height, NULL, 3);
  if (pixels == NULL) {
    fprintf(stderr, "%s: %s\n", path, stbi_failure_reason());
    exit(1);
  }
  T_TY_TaskInput frame = AllocateFrame(E_TY_PIXEL_FORMAT_RGB_888_PACKED, width, height);
  memcpy(PointerTo(frame.dataIn), pixels, frame.dataIn.size);
  stbi_image_free(pixels);
  const int side = ((width < height ? width : height) * 7 + 7) / 8;
  frame.descIn.img.roi = (T_TY_Rect){(width - side) / 2, (height - side) / 2, side, side};
  return frame;
}

static void PrintBest(float* logits, const char* labels_path) {
  static char labels[kClasses][256];
  FILE* file = fopen(labels_path, "r");
  if (file == NULL) {
    perror(labels_path);
    exit(1);
  }
  for (int i = 0; i < kClasses && fgets(labels[i], sizeof labels[i], file); ++i) {
    labels[i][strcspn(labels[i], ",\r\n")] = '\0';
  }
  fclose(file);

  double total = 0;
  for (int i = 0; i < kClasses; ++i) total += exp((double)logits[i]);
  for (int shown = 0; shown < kShown; ++shown) {
    int best = 0;
    for (int i = 0; i < kClasses; ++i) best = logits[i] > logits[best] ? i : best;
    printf("  %5.1f%%  %s\n", 100 * exp((double)logits[best]) / total, labels[best]);
    logits[best] = -INFINITY;
  }
}

int main(int argc, char** argv) {
  if (argc != 4) {
    fprintf(stderr, "usage: classify PACKED_MODEL LABELS.txt PHOTO\n");
    return 2;
  }
  static Session session;
  OpenSession(&session, argv[1]);
  const T_TY_TaskInput input = ReadPhoto(argv[3]);
  const T_TY_TaskOutput output = AllocateOutput(&session);
  if (output.dataOut.size != sizeof(float[kClasses])) {
    fprintf(stderr, "%s must give %d classes\n", argv[1], kClasses);
    return 1;
  }

  const double start = NowInMilliseconds();
  for (int run = 0; run < kRuns; ++run) {
    Check(TY_NPU_Forward(session.task, E_TY_NPU_ID_0, 1, &input, 1, &output));
  }
  const double latency = (NowInMilliseconds() - start) / kRuns;

  /* Full buffering keeps the report in one piece when other processes print too. */
  setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
  printf("process %d, %.1f ms a run:\n", getpid(), latency);
  PrintBest(PointerTo(output.dataOut), argv[2]);
  CloseSession(&session);
  return 0;
}
