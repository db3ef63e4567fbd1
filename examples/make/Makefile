CFLAGS = -O3 -march=native

covariance: main.o covariance.o

main.o covariance.o: covariance.h

.PHONY: clean
clean:
	$(RM) covariance *.o
