/* Names what is in a photo, with an ImageNet classifier. Only the vendor's API is used.
 *
 *   classify MODEL.onnx LABELS.txt PHOTO
 */
#include <math.h>
#include <stb_image.h>
#include <stb_image_resize.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "session.h"

enum { kSide = 224, kClasses = 1000, kRuns = 20, kShown = 3 };

/* Scales the middle of the photo into planar RGB, normalised as ImageNet models expect. */
static void ReadPhoto(const char* path, float* planes) {
  static const float mean[3] = {123.675F, 116.28F, 103.53F};
  static const float deviation[3] = {58.395F, 57.12F, 57.375F};
  static unsigned char scaled[kSide * kSide][3];
  int width = 0;
  int height = 0;
  unsigned char* pixels = stbi_load(path, &width, &height, NULL, 3);
  if (pixels == NULL) {
    fprintf(stderr, "%s: %s\n", path, stbi_failure_reason());
    exit(1);
  }
  const int crop = ((width < height ? width : height) * 7 + 7) / 8;
  const size_t corner = (size_t)(height - crop) / 2 * width + (width - crop) / 2;
  stbir_resize_uint8(pixels + 3 * corner, crop, crop, 3 * width, scaled[0], kSide, kSide, 0, 3);
  stbi_image_free(pixels);
  for (int c = 0; c < 3; ++c) {
    for (int i = 0; i < kSide * kSide; ++i)
      *planes++ = ((float)scaled[i][c] - mean[c]) / deviation[c];
  }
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
    fprintf(stderr, "usage: classify MODEL.onnx LABELS.txt PHOTO\n");
    return 2;
  }
  static Session session;
  OpenSession(&session, argv[1]);
  const T_TY_TaskInput input = {AllocateTensor(&session.description.ioDesc.in[0].tensor)};
  const T_TY_TaskOutput output = {AllocateTensor(&session.description.ioDesc.out[0].tensor)};
  if (input.dataIn.size != sizeof(float[3][kSide][kSide]) ||
      output.dataOut.size != sizeof(float[kClasses])) {
    fprintf(stderr, "%s must take 1x3x%dx%d and give %d classes\n", argv[1], kSide, kSide,
            kClasses);
    return 1;
  }
  ReadPhoto(argv[3], FloatsOf(input.dataIn));

  const double start = NowInMilliseconds();
  for (int run = 0; run < kRuns; ++run) {
    Check(TY_NPU_Forward(session.task, E_TY_NPU_ID_0, 1, &input, 1, &output));
  }
  const double latency = (NowInMilliseconds() - start) / kRuns;

  setvbuf(stdout, NULL, _IOFBF, BUFSIZ); /* in one piece, beside other processes */
  printf("process %d, %.1f ms a run:\n", getpid(), latency);
  PrintBest(FloatsOf(output.dataOut), argv[2]);
  CloseSession(&session);
  return 0;
}
