// The CUDA calls that hip_on_cuda.c makes, on host memory, for machines with no GPU. A program's
// code is its source, and a launch writes its grid where its argument's first field points.

#include <stdlib.h>
#include <string.h>

typedef void* Handle;

int live_handles;
static int made(Handle* handle, Handle value) { return *handle = value, ++live_handles, 0; }
static int freed(Handle handle) { return free(handle), --live_handles, 0; }

int cuInit() { return 0; }
int cuDeviceGetCount(int* count) { return *count = 1, 0; }
int cuDeviceGetName(char* name) { return strcpy(name, "Stub GPU"), 0; }
int cuDeviceGetAttribute(int* value, int attribute) { return *value = attribute, 0; }
int cuDevicePrimaryCtxRetain() { return 0; }
int cuCtxSetCurrent() { return 0; }
int cuCtxSynchronize() { return 0; }
int cuDriverGetVersion(int* version) { return *version = 123, 0; }
int cuMemGetInfo_v2(size_t* free, size_t* total) { return *free = 1000, *total = 2000, 0; }
int cuMemAlloc_v2(Handle* address, size_t size) { return size > 1000 ? 2 : made(address, malloc(size)); }
int cuMemFree_v2(Handle address) { return freed(address); }
int cuMemcpyHtoD_v2(void* to, void* from, size_t size) { return memcpy(to, from, size), 0; }
int cuMemcpyDtoH_v2(void* to, void* from, size_t size) { return memcpy(to, from, size), 0; }
int cuMemsetD8Async(void* to, unsigned char byte, size_t size) { return memset(to, byte, size), 0; }
int cuModuleLoadData(Handle* module, char* code) { return made(module, strdup(code)); }
int cuModuleUnload(Handle module) { return freed(module); }
int cuModuleGetFunction(Handle* function, char* module, char* name) {
    return (*function = strstr(module, name)) ? 0 : 500;
}
int cuLaunchKernel(Handle function, unsigned blocks, unsigned gy, unsigned gz, unsigned threads,
                   unsigned by, unsigned bz, unsigned shared, Handle stream, void** parameters,
                   void** extra) {
    unsigned* out = *(unsigned**)extra[1];
    return out[0] = blocks, out[1] = threads, out[2] = *(size_t*)extra[3], 0;
}
int cuEventCreate(Handle* event) { return made(event, malloc(1)); }
int cuEventRecord() { return 0; }
int cuEventSynchronize() { return 0; }
int cuEventElapsedTime(float* ms) { return *ms = 1.5f, 0; }
int cuEventDestroy_v2(Handle event) { return freed(event); }

int nvrtcCreateProgram(Handle* program, char* source) { return made(program, strdup(source)); }
int nvrtcCompileProgram(char* program) { return strstr(program, "#error") ? 6 : 0; }
int nvrtcGetProgramLogSize(char* program, size_t* size) { return *size = strlen(program) + 1, 0; }
int nvrtcGetProgramLog(char* program, char* log) { return strcpy(log, program), 0; }
int nvrtcGetCUBINSize(char* program, size_t* size) { return nvrtcGetProgramLogSize(program, size); }
int nvrtcGetCUBIN(char* program, char* code) { return nvrtcGetProgramLog(program, code); }
int nvrtcDestroyProgram(Handle* program) { return freed(*program); }
