# As a course might have written it long ago, for a card that nvcc no longer knows.
FLAGS = -arch sm_20 -gencode arch=compute_35,code=sm_35 -cudart static

program: main.o kernels.o scale.o
	nvcc $(FLAGS) -dlink kernels.o scale.o -o linked.o
	gcc $^ linked.o -L/usr/local/cuda/lib64 -lcudart -lcublas -o $@

%.o: %.cu
	nvcc $(FLAGS) -dc $<

main.o: main.cpp
	g++ -c $<
