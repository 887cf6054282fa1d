/* Stands in for libnvidia-ml.so.1 under the real pynvml. Nothing that it says was measured.
 *
 * It answers from the file that NVML_STAND_IN names, read anew at each call, with lines of "HANDLE.KEY VALUE".
 * A missing key is not supported, and "HANDLE.lost 1" is a GPU that has fallen off the bus. Like a driver before
 * 535, it has only the old name for the reasons of a low clock. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6, TOO_SMALL = 7, NO_DRIVER = 9, LOST = 15, MOST = 16 };
typedef unsigned long long wide;

static int find(long handle, const char *key, char *value) {
  char wanted[64], line[256];
  int length = sprintf(wanted, "%ld.%s ", handle, key), status = NOT_SUPPORTED;
  FILE *file = fopen(getenv("NVML_STAND_IN"), "r");
  while (fgets(line, sizeof line, file))
    if (!strncmp(line, wanted, length)) status = OK, strcpy(value, strtok(line + length, "\n"));
  fclose(file);
  return status;
}

static int text(long handle, const char *key, char *value) {
  char lost[96];
  return find(handle, "lost", lost) == OK ? LOST : find(handle, key, value);
}

static int number(long handle, const char *key, wide *value) {
  char digits[96] = "0";
  int status = text(handle, key, digits);
  *value = strtoull(digits, NULL, 10);
  return status;
}

static int small(long handle, const char *key, unsigned *value) {
  wide found;
  int status = number(handle, key, &found);
  *value = found;
  return status;
}

int nvmlInitWithFlags(unsigned flags) { return getenv("NVML_STAND_IN") ? OK : NO_DRIVER; }
int nvmlShutdown(void) { return OK; }
const char *nvmlErrorString(int status) { return "Unknown Error"; }
int nvmlSystemGetDriverVersion(char *out, unsigned size) { return find(0, "driver", out); }
int nvmlDeviceGetCount_v2(unsigned *out) { return small(0, "count", out); }
int nvmlDeviceGetName(long h, char *out, unsigned size) { return text(h, "name", out); }
int nvmlDeviceGetUUID(long h, char *out, unsigned size) { return text(h, "uuid", out); }
int nvmlDeviceGetClockInfo(long h, int kind, unsigned *out) { return small(h, kind == 1 ? "sm_mhz" : kind == 2 ? "memory_mhz" : "other", out); }
int nvmlDeviceGetMaxClockInfo(long h, int kind, unsigned *out) { return small(h, kind == 1 ? "top_mhz" : "other", out); }
int nvmlDeviceGetPowerUsage(long h, unsigned *out) { return small(h, "milliwatts", out); }
int nvmlDeviceGetEnforcedPowerLimit(long h, unsigned *out) { return small(h, "limit_milliwatts", out); }
int nvmlDeviceGetTotalEnergyConsumption(long h, wide *out) { return number(h, "millijoules", out); }
int nvmlDeviceGetTemperature(long h, int sensor, unsigned *out) { return small(h, "celsius", out); }
int nvmlDeviceGetUtilizationRates(long h, unsigned *out) { return small(h, "percent", out); }
int nvmlDeviceGetCurrentClocksThrottleReasons(long h, wide *out) { return number(h, "reasons", out); }
int nvmlDeviceGetMigMode(long h, unsigned *now, unsigned *pending) { return small(h, "mig", now); }
int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(long h, wide *out) { return number(h, "parent", out); }
int nvmlDeviceGetMemoryInfo(long h, wide *out) { return number(h, "total_bytes", out) ?: number(h, "used_bytes", out + 2); }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *out) {
  char name[96];
  return text(*out = index + 1, "name", name);
}

int nvmlDeviceGetHandleByUUID(const char *uuid, long *out) {
  char own[96];
  for (*out = 1; *out < MOST; ++*out)
    if (text(*out, "uuid", own) == OK && !strcmp(own, uuid)) return OK;
  return NOT_FOUND;
}

int nvmlDeviceGetComputeRunningProcesses_v3(long h, unsigned *count, void *infos) {
  int status = small(h, "processes", count);
  return status ?: *count && !infos ? TOO_SMALL : OK;
}
