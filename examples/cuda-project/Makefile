NVCCFLAGS = -arch=sm_80 -cudart shared -lineinfo -g

.PHONY: test
test: histogram
	./histogram

histogram: histogram.cu
	nvcc $(NVCCFLAGS) $< -o $@
