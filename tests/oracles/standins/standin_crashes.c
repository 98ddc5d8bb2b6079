/* A stand-in for a native library with silent crashes. */
#include <pthread.h>

static volatile int *nowhere;

static void *fold_constants(void *unused) { *nowhere = 1; return unused; }
static void *assign_layouts(void *unused) { *nowhere = 2; return unused; }

static void in_thread(void *(*work)(void *)) {
  pthread_t thread;
  pthread_create(&thread, 0, work, 0);
  pthread_join(thread, 0);
}

void crash_in_folding(void) { in_thread(fold_constants); }
void crash_in_layouts(void) { in_thread(assign_layouts); }
