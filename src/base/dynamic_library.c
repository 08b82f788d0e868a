#include "base/dynamic_library.h"

#include <dlfcn.h>
#include <string.h>

int dynamic_library_load(const struct dynamic_library *library, void *functions, struct schedscope_error *err)
{
	void *handle = dlopen(library->soname, RTLD_NOW | RTLD_LOCAL);

	for (size_t i = 0; handle && i < library->function_count; i++) {
		void *function = dlsym(handle, library->functions[i].name);

		memcpy((char *)functions + library->functions[i].offset, &function, sizeof(function));
		handle = function ? handle : NULL;
	}
	if (!handle)
		return error_set(err, -ELIBACC, "%s needs %s (%s); install the package %s", library->purpose,
				 library->soname, dlerror(), library->package);
	return 0;
}
