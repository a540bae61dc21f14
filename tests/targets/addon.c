// A Node.js addon whose export is a function. The few declarations of Node-API that it needs are
// here, so that it builds without Node's headers.
#include <stddef.h>

#include "target.h"

typedef void* Callback(void* env, void* info);

int napi_create_function(void* env, const char* name, size_t length, Callback* callback, void* data,
                         void** result);
int napi_create_int32(void* env, int value, void** result);

KEPT int next_number(void) {
  static int number;
  return ++number;
}

KEPT void* called_from_script(void* env, void* info) {
  (void)info;
  void* result = NULL;
  napi_create_int32(env, next_number(), &result);
  return result;
}

void* napi_register_module_v1(void* env, void* exports) {
  napi_create_function(env, NULL, 0, called_from_script, NULL, &exports);
  return exports;
}
