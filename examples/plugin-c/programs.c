// Compiling programs, and describing their kernels.

#define _POSIX_C_SOURCE 200809L
#include "plugin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// Not every driver knows quotes, so only a word that needs them gets them.
static void add_word(FILE *flags, const char *prefix, const char *word)
{
    const char *quote = strchr(word, ' ') ? "\"" : "";
    fprintf(flags, " %s%s%s%s", prefix, quote, word, quote);
}

// The compiler's flags, which the caller frees; null if there is no memory.
static char *flags_for(const CoincideSource *source)
{
    char *text = NULL;
    size_t length;
    FILE *flags = open_memstream(&text, &length);
    if (!flags)
        return NULL;
    fputs("-cl-kernel-arg-info", flags);
    // Of two language versions, some drivers take the first, so ours must give way to the user's.
    bool names_version = false;
    for (size_t index = 0; index < source->option_count; index++)
        names_version |= strncmp(source->options[index], "-cl-std=", strlen("-cl-std=")) == 0;
    if (!names_version)
        add_word(flags, "", "-cl-std=CL1.2");
    if (source->math == COINCIDE_MATH_STRICT)
        add_word(flags, "", EXACT_DIVISION);
    if (source->math == COINCIDE_MATH_FAST)
        add_word(flags, "", "-cl-fast-relaxed-math");
    if (!(source->flags & COINCIDE_COMPILE_OPTIMISE))
        add_word(flags, "", "-cl-opt-disable");
    for (size_t index = 0; index < source->include_folder_count; index++)
        add_word(flags, "-I ", source->include_folders[index]);
    for (size_t index = 0; index < source->option_count; index++)
        add_word(flags, "", source->options[index]);
    fclose(flags);
    return text;
}

static cl_program load(CoincideDevice *device, const CoincideSource *source, cl_int *error)
{
    // OpenCL has no flag against contraction.
    const char *pragma =
        source->math == COINCIDE_MATH_STRICT ? "#pragma OPENCL FP_CONTRACT OFF" : "";
    // A driver's own cache may be keyed by the text alone, and miss a change in a header.
    struct timespec now = {0};
    if (strstr(source->text, "#include"))
        timespec_get(&now, TIME_UTC);
    char first_line[128];
    snprintf(first_line, sizeof first_line, "%s // %lld.%ld\n", pragma, (long long)now.tv_sec,
             now.tv_nsec);
    const char *texts[] = {first_line, source->text};
    return clCreateProgramWithSource(device->context, 2, texts, NULL, error);
}

static CoincideResult refuse(CoincideDevice *device, cl_program program, cl_int error,
                             CoincideReply *reply)
{
    size_t size = 0;
    clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log)
        clGetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    const CoincideResult status = log && *log ? fail(reply, COINCIDE_STATUS_COMPILE_ERROR, log)
                                              : outcome(reply, error, "build a program");
    free(log);
    return status;
}

CoincideResult compile(CoincideDevice *device, const CoincideSource *source,
                       CoincideModule **module, CoincideReply *reply)
{
    if (source->math > COINCIDE_MATH_FAST)
        return fail(reply, COINCIDE_STATUS_UNSUPPORTED, "the plug-in lacks this mode of maths");
    cl_int error = CL_OUT_OF_HOST_MEMORY;
    char *flags = flags_for(source);
    cl_program program = flags ? load(device, source, &error) : NULL;
    CoincideResult status = outcome(reply, error, "load a source");
    if (!error && (error = clBuildProgram(program, 1, &device->id, flags, NULL, NULL))) {
        status = refuse(device, program, error, reply);
        clReleaseProgram(program);
    }
    if (!error) {
        const CoincideModuleInfo info = {.struct_size = sizeof info, .options = flags};
        reply->module(reply, &info);
        *module = (CoincideModule *)program;
    }
    free(flags);
    return status;
}

void release_module(CoincideDevice *device, CoincideModule *module)
{
    (void)device;
    clReleaseProgram(program_of(module));
}

// Fails, with the kernels that there are.
static CoincideResult no_such_kernel(cl_program program, CoincideReply *reply)
{
    size_t size = 0;
    clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, 0, NULL, &size);
    char *list = calloc(size + 1, 1), *rest;
    const char **names = calloc(size + 1, sizeof *names);
    CoincideError error = {.struct_size = sizeof error, .candidates = names};
    if (list && names && !clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, size, list, NULL))
        for (char *name = strtok_r(list, ";", &rest); name; name = strtok_r(NULL, ";", &rest))
            names[error.candidate_count++] = name;
    reply->error(reply, &error);
    free(names);
    free(list);
    return COINCIDE_STATUS_NO_SUCH_KERNEL;
}

static CoincideParameter parameter_of(CoincideParameterKind kind, size_t size)
{
    const CoincideParameter result = {.struct_size = sizeof result, .kind = kind, .size = size};
    return result;
}

static CoincideParameter by_value(const char *type)
{
    static const char *const INTEGERS[] = {"char", "short", "int", "long"};
    for (size_t rank = 0; rank < 4; rank++)
        if (strcmp(type[0] == 'u' ? type + 1 : type, INTEGERS[rank]) == 0)
            return parameter_of(COINCIDE_PARAMETER_KIND_INTEGER, (size_t)1 << rank);
    if (strcmp(type, "float") == 0 || strcmp(type, "double") == 0)
        return parameter_of(COINCIDE_PARAMETER_KIND_FLOAT, type[0] == 'f' ? 4 : 8);
    // No query gives the size of a struct, so checking it is left to the driver.
    return parameter_of(COINCIDE_PARAMETER_KIND_VALUE, 0);
}

static cl_int read_parameter(cl_kernel kernel, cl_uint index, CoincideParameter *parameter)
{
    cl_kernel_arg_address_qualifier space = 0;
    char type[1024] = "";
    cl_int error = clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space,
                                      &space, NULL);
    if (!error)
        error = clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_NAME, sizeof type, type, NULL);
    if (space == CL_KERNEL_ARG_ADDRESS_PRIVATE)
        *parameter = by_value(type);
    else if (space == CL_KERNEL_ARG_ADDRESS_LOCAL)
        *parameter = parameter_of(COINCIDE_PARAMETER_KIND_LOCAL, 0);
    else
        *parameter = parameter_of(COINCIDE_PARAMETER_KIND_BUFFER, 0);
    return error;
}

static cl_int describe(CoincideDevice *device, cl_kernel kernel, CoincideReply *reply)
{
    cl_uint count = 0;
    size_t group_size = 0;
    cl_ulong local_memory = 0;
    cl_int error = clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    if (!error)
        error = clGetKernelWorkGroupInfo(kernel, device->id, CL_KERNEL_WORK_GROUP_SIZE,
                                         sizeof group_size, &group_size, NULL);
    if (!error)
        error = clGetKernelWorkGroupInfo(kernel, device->id, CL_KERNEL_LOCAL_MEM_SIZE,
                                         sizeof local_memory, &local_memory, NULL);
    CoincideParameter *parameters = calloc(count + 1, sizeof *parameters);
    if (!parameters)
        return CL_OUT_OF_HOST_MEMORY;
    for (cl_uint index = 0; !error && index < count; index++)
        error = read_parameter(kernel, index, &parameters[index]);
    const CoincideKernelInfo info = {
        .struct_size = sizeof info,
        .parameters = parameters,
        .parameter_count = count,
        .max_group_size = (uint32_t)group_size,
        .local_memory = local_memory,
    };
    if (!error)
        reply->kernel(reply, &info);
    free(parameters);
    return error;
}

CoincideResult find_kernel(CoincideDevice *device, CoincideModule *module, const char *name,
                           CoincideKernel **found, CoincideReply *reply)
{
    cl_int error;
    cl_kernel kernel = clCreateKernel(program_of(module), name, &error);
    if (error == CL_INVALID_KERNEL_NAME)
        return no_such_kernel(program_of(module), reply);
    if (!error && (error = describe(device, kernel, reply)))
        clReleaseKernel(kernel);
    if (!error)
        *found = (CoincideKernel *)kernel;
    return outcome(reply, error, "create a kernel");
}

void release_kernel(CoincideDevice *device, CoincideKernel *kernel)
{
    (void)device;
    clReleaseKernel(kernel_of(kernel));
}
