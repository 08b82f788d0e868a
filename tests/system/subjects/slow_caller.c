/* Preloaded, it holds a program between its advert and its call, until its standard input ends. */
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
	(void)!read(STDIN_FILENO, &(char){ 0 }, 1);
	return (int)syscall(SYS_connect, fd, address, size);
}
