# Builds libopencl_plugin.so. Outside this repository, set INCLUDE to the folder that
# `coincide kernels --out DIR` wrote, which has the header.
INCLUDE ?= ../../backends/plugin/include
OUT ?= .
CFLAGS ?= -O2 -g

SOURCES = plugin.c devices.c memory.c queues.c programs.c launch.c

$(OUT)/libopencl_plugin.so: $(SOURCES) plugin.h $(INCLUDE)/coincide_plugin.h
	mkdir -p $(OUT)
	$(CC) -std=c11 -Wall -Wextra -Wpedantic -Werror -fPIC -fvisibility=hidden -pthread -shared \
	    -I$(INCLUDE) $(CPPFLAGS) $(CFLAGS) $(SOURCES) $(LDFLAGS) -Wl,-z,defs -lOpenCL -o $@
