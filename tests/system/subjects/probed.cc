// Exceptions that pass through a probed frame.
#include <cstdio>
#include <unistd.h>

namespace shop
{
template <typename A, typename B> struct Till {
	__attribute__((noipa)) static int pay(int amount)
	{
		if (amount % 2)
			throw amount;
		return amount;
	}
};
}

int main()
{
	int sum = 0;

	for (int i = 0; i < 20; i++) {
		try {
			sum += shop::Till<int, char>::pay(i);
		} catch (int) {
			usleep(20000);
		}
	}
	std::printf("%d\n", sum);
}
