/* What the static program has in place of the parts of its libraries that cannot be linked into it. */
#include <nss.h>

#include "base/dynamic_library.h"

int gnutls_global_init(void);
void gnutls_global_deinit(void);

/* libmicrohttpd calls these two even without TLS, which we never ask for. Its other calls lead to abort(). */
int gnutls_global_init(void)
{
	return 0;
}

void gnutls_global_deinit(void)
{
}

/* Any other source of accounts would load a module that was built for another libc. */
__attribute__((constructor)) static void use_account_files_only(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
}

/* A shared library would bring a second libc into the process. */
int dynamic_library_load(const struct dynamic_library *library, void *functions, struct schedscope_error *err)
{
	return error_set(err, -ELIBACC,
			 "%s needs %s, which the static build cannot load; use the ordinary build",
			 library->purpose, library->soname);
}
