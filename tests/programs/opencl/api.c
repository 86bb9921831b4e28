// What piglit's tests leave out. It prints "ok".
#define _GNU_SOURCE
#include <string.h>
#include <unistd.h>

#include "host.h"

static cl_command_queue queue;
static cl_mem out;

static cl_long first_of(cl_kernel kernel, size_t items) {
    cl_long value = 0;
    OK(clEnqueueFillBuffer(queue, out, &value, sizeof value, 0, sizeof value, 0, NULL, NULL));
    launch(queue, kernel, items, 64, NULL);
    fetch(queue, out, sizeof value, &value);
    return value;
}

static void the_language_has_its_optional_features(void) {
    EXPECT(first_of(new_kernel("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n" SOURCE(kernel void k(global long *out) {
        const half third = (half)1 / (half)(get_local_size(0) - 61);
        atom_add(out, (long)(third * 4096.0 + 0x1p40));
    }), out), 64) == 64 * ((1L << 40) + 1365));
    EXPECT(first_of(new_kernel(SOURCE(kernel void k(global atomic_long *out) {
        local atomic_int count;
        if (get_local_id(0) == 0) atomic_init(&count, 0);
        work_group_barrier(CLK_LOCAL_MEM_FENCE);
        atomic_fetch_add_explicit(&count, 1, memory_order_relaxed, memory_scope_work_group);
        work_group_barrier(CLK_LOCAL_MEM_FENCE);
        const int all = atomic_load_explicit(&count, memory_order_relaxed, memory_scope_work_group);
        if (get_sub_group_local_id() == 0) atomic_fetch_add(out, all * get_sub_group_size());
    }), out), 128) == 128 * 64);
}

static cl_program compiled(const char *source) {
    cl_program program = new_program(source), header = new_program("long answer(void);");
    OK(clCompileProgram(program, 0, NULL, NULL, 1, &header, (const char *[]){"own/answer.h"}, NULL, NULL));
    return program;
}

static cl_program linked(cl_program first, cl_program second, const char *options) {
    return clLinkProgram(context, 0, NULL, options, second ? 2 : 1, (cl_program[]){first, second}, NULL, NULL, &status);
}

static void programs_are_linked_and_stored(void) {
    cl_program callee = compiled(SOURCE(constant long table[] = {40, 2};
                                        static long part(int index) { return table[index]; }
                                        long answer(void) { return part(get_work_dim()) + part(0); }));
    cl_program caller = compiled("#include \"own/answer.h\"\nkernel void k(global long *out) { atom_max(out, answer()); }");
    cl_program library = linked(callee, NULL, "-create-library"), whole = linked(caller, library, NULL);
    if (status != CL_SUCCESS) puts(log_of(whole));
    EXPECT(first_of(kernel_of(whole, out), 64) == 42);
    EXPECT(strstr(log_of(linked(caller, NULL, NULL)), "answer") && status == CL_LINK_PROGRAM_FAILURE);
    EXPECT(strstr(log_of(linked(callee, library, "-create-library")), "answer") && status == CL_LINK_PROGRAM_FAILURE);

    size_t bytes;
    OK(clGetProgramInfo(whole, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL));
    const unsigned char *binary = malloc(bytes);
    OK(clGetProgramInfo(whole, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    cl_program stored = clCreateProgramWithBinary(context, 1, &device, &bytes, &binary, NULL, &status);
    OK(clBuildProgram(stored, 0, NULL, NULL, NULL, NULL));
    EXPECT(first_of(kernel_of(stored, out), 64) == 42);
    *(char *)memmem(binary, bytes, "{40", 3) = '(';
    do {
        clCreateProgramWithBinary(context, 1, &device, &bytes, &binary, NULL, &status);
        EXPECT(status == CL_INVALID_BINARY);
    } while (bytes /= 2);
}

static void a_build_log_names_the_line(void) {
    cl_program program = new_program("kernel void k(void) {\n    missing = 1;\n}");
    EXPECT(clBuildProgram(program, 0, NULL, NULL, NULL, NULL) == CL_BUILD_PROGRAM_FAILURE);
    EXPECT(strstr(log_of(program), ":2:5") && strstr(log_of(program), "missing"));
}

static void a_source_may_have_a_byte_order_mark_and_a_character_from_its_options(void) {
    cl_program program = new_program("\xef\xbb\xbf" SOURCE(kernel void k(global long *out) { atom_max(out, (long)(LETTER + SUM)); }));
    OK(clBuildProgram(program, 0, NULL, "-DLETTER='a' -D \"SUM=(1 + 2)\"", NULL, NULL));
    EXPECT(first_of(kernel_of(program, out), 64) == 100);
}

static void a_long_inline_function_has_a_body(void) {
    EXPECT(first_of(new_kernel(SOURCE(
        inline double wave(double x) { return sin(x) * cosh(x) + cos(x) * sinh(x) + tan(x) + pow(x, x + 1); }
        kernel void k(global long *out) { atom_max(out, 5 + (long)(wave(get_global_offset(0)) + wave(get_group_id(0)))); }
    ), out), 64) == 5);
}

static void bytes_are_mapped_for_writing_only_once(void) {
    cl_mem buffer = new_buffer(0, 8, NULL);
    for (size_t step = 0; step < 3; step++) {
        clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, step % 2 * 4, 4, 0, NULL, NULL, &status);
        EXPECT(status == (step < 2 ? CL_SUCCESS : CL_INVALID_OPERATION));
    }
}

static void CL_CALLBACK note(cl_event event, cl_int state, void *flag) { __atomic_store_n((int *)flag, 1, __ATOMIC_SEQ_CST); }

static void a_user_event_holds_work_back(void) {
    static int has_ended;
    cl_event gate = clCreateUserEvent(context, &status), marker;
    OK(clEnqueueMarkerWithWaitList(queue, 1, &gate, &marker));
    OK(clSetEventCallback(marker, CL_COMPLETE, note, &has_ended));
    OK(clFlush(queue));
    cl_int state;
    OK(clGetEventInfo(marker, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
    EXPECT(state > CL_RUNNING && !__atomic_load_n(&has_ended, __ATOMIC_SEQ_CST));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    while (!__atomic_load_n(&has_ended, __ATOMIC_SEQ_CST)) usleep(1000);
}

static void a_linear_sampler_blends_its_neighbours(void) {
    float texels[] = {0, 100, 200, 400};
    const cl_image_format format = {CL_R, CL_FLOAT};
    const cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 2, 2};
    cl_mem image = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &shape, texels, &status);
    cl_kernel kernel = new_kernel(SOURCE(
        constant sampler_t blend = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
        kernel void k(global long *out, read_only image2d_t image) {
            atom_max(out, (long)read_imagef(image, blend, (float2)(1.5f, 0.375f)).x);
        }), out);
    OK(clSetKernelArg(kernel, 1, sizeof image, &image));
    EXPECT(first_of(kernel, 64) == 112);
}

// clang passes a pair of bytes wrongly. The other small vectors are there in case it gets those wrong too.
static void small_vectors_are_passed_whole(void) {
    cl_kernel kernel = new_kernel(SOURCE(
        __attribute__((noinline)) uchar2 swap(uchar2 pair, char3 three) { return pair.yx + (uchar2)(three.z, 0); }
        __attribute__((noinline)) char3 turn(char3 three, short3 wide) { return three.zxy + (char3)(wide.z); }
        kernel void k(global long *out, char one, char2 pair, uchar2 other, char3 three, char8 eight, short3 wide) {
            uchar2 swapped = swap(rotate(other, (uchar2)0), turn(three, wide));
            atom_max(out, (long)(one + pair.x * 10 + pair.y * 100 + swapped.x * 1000 + swapped.y * 100000 + eight.s7));
        }), out);
    const cl_char bytes[] = {1, 2, -3, 4, 5, 6, 7, 8, 9, 0, 0, 0, 0, 0, 0, 0, 0};
    const cl_short wide[] = {0, 0, 1, 0};
    const size_t starts[] = {0, 1, 3, 5, 1}, sizes[] = {1, 2, 2, 4, 8};
    for (int i = 0; i < 5; i++) OK(clSetKernelArg(kernel, 1 + i, sizes[i], bytes + starts[i]));
    OK(clSetKernelArg(kernel, 6, sizeof wide, wide));
    EXPECT(first_of(kernel, 64) == 1 + 20 - 300 + (5 + 7 + 1) * 1000 + 400000 + 9);
}

static void the_overloads_that_libclc_lacks_are_there(void) {
    EXPECT(first_of(new_kernel(SOURCE(kernel void k(global long *out) {
        prefetch((const global char3 *)out, 1);
        prefetch((const global float3 *)out, 0);
        atom_max(out, (long)(32 * smoothstep(0.0, 4.0, (double2)(0, get_local_size(0) / 64)).y));
    }), out), 64) == 5);
}

int main(void) {
    queue = new_queue(0);
    out = new_buffer(0, sizeof(cl_long), NULL);
    the_language_has_its_optional_features();
    programs_are_linked_and_stored();
    a_build_log_names_the_line();
    a_source_may_have_a_byte_order_mark_and_a_character_from_its_options();
    a_long_inline_function_has_a_body();
    bytes_are_mapped_for_writing_only_once();
    a_user_event_holds_work_back();
    a_linear_sampler_blends_its_neighbours();
    small_vectors_are_passed_whole();
    the_overloads_that_libclc_lacks_are_there();
    puts("ok");
}
