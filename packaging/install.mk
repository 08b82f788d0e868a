# Installing and packaging. Included by the Makefile.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),,$(PREFIX))/etc
UNITDIR ?= $(PREFIX)/lib/systemd/system

VERSION := $(shell sed -n 's/.*SCHEDSCOPE_VERSION "\(.*\)"/\1/p' include/schedscope/common.h)
COMMANDS := record report export open top daemon snapshot status list doctor
# Quoted, so that the paths may hold blanks.
prefix = "$(DESTDIR)$(PREFIX)"
libdir = "$(DESTDIR)$(LIBDIR)"
unitdir = "$(DESTDIR)$(UNITDIR)"
settings = "$(DESTDIR)$(SYSCONFDIR)"/schedscope/daemon.conf

# The name, the description, and what a static link also needs.
define install_pkg_config
	printf '%s\n' 'Name: $(1)' 'Description: $(2)' 'Version: $(VERSION)' 'Cflags: -I"$(PREFIX)/include"' \
		'Libs: -L"$(LIBDIR)" -l$(1)' 'Libs.private: $(3)' >$(libdir)/pkgconfig/$(1).pc
endef

.PHONY: install uninstall deb static

install: all
	$(call say,INSTALL,$(prefix))
	install -d $(prefix)/share/man/man1 $(libdir)/pkgconfig $(unitdir)
	install -D -t $(prefix)/bin $(BUILD)/schedscope
	install -D -m 644 -t $(prefix)/include/schedscope include/schedscope/*.h
	install -m 644 -t $(libdir) $(LIBRARY_NAMES:%=$(BUILD)/lib%.a) $(LIBRARY_NAMES:%=$(BUILD)/lib%.so.0)
	for name in $(LIBRARY_NAMES); do ln -sf lib$$name.so.0 $(libdir)/lib$$name.so; done
	$(call install_pkg_config,schedscope,Sections and counters on the timeline of the scheduler,-pthread)
	$(call install_pkg_config,schedscope-capture,Records the scheduler into Perfetto traces,$(CAPTURE_LIBS))
	$(call install_pkg_config,schedscope-protozero,Encodes protocol buffers in place,)
	scripts/man-page $(BUILD)/schedscope >$(prefix)/share/man/man1/schedscope.1
	for name in $(COMMANDS); do \
		scripts/man-page $(BUILD)/schedscope $$name >$(prefix)/share/man/man1/schedscope-$$name.1 || exit; done
	install -D -m 644 packaging/completion/schedscope.bash $(prefix)/share/bash-completion/completions/schedscope
	install -D -m 644 -t $(prefix)/share/zsh/site-functions packaging/completion/_schedscope
	install -D -m 644 -t $(prefix)/share/doc/schedscope README.md CHANGELOG.md LICENSE LICENSE.GPL-2.0
	install -D -m 644 -t $(prefix)/share/doc/schedscope/docs docs/*
	install -D -m 644 -t $(prefix)/share/doc/schedscope/examples examples/*.c
	install -D -m 644 -t $(prefix)/share/doc/schedscope/examples packaging/prometheus/schedscope.rules.yml
	sed 's|/usr/bin/|$(PREFIX)/bin/|; s|/etc/|$(SYSCONFDIR)/|' packaging/systemd/schedscope.service \
		>$(unitdir)/schedscope.service
	chmod 644 $(unitdir)/schedscope.service $(libdir)/pkgconfig/schedscope*.pc $(prefix)/share/man/man1/schedscope*.1
	[ -e $(settings) ] || install -D -m 644 packaging/systemd/daemon.conf $(settings)

# Settings that have been changed stay.
uninstall:
	$(call say,REMOVE,$(prefix))
	rm -f $(prefix)/bin/schedscope $(unitdir)/schedscope.service $(prefix)/share/man/man1/schedscope.1 \
		$(COMMANDS:%=$(prefix)/share/man/man1/schedscope-%.1) $(LIBRARY_NAMES:%=$(libdir)/pkgconfig/%.pc) \
		$(foreach suffix,a so so.0,$(LIBRARY_NAMES:%=$(libdir)/lib%.$(suffix))) \
		$(prefix)/share/bash-completion/completions/schedscope $(prefix)/share/zsh/site-functions/_schedscope
	rm -rf $(prefix)/include/schedscope $(prefix)/share/doc/schedscope
	! cmp -s packaging/systemd/daemon.conf $(settings) || rm $(settings)

deb: all
	scripts/build-deb $(BUILD)

static: $(BUILD)/schedscope-static

UNUSED_TLS = $(shell nm --quiet -uj "$$($(CC) -print-file-name=libmicrohttpd.a)" | grep '^gnutls_' | grep -v _global_ | sort -u)

$(BUILD)/schedscope-static: $(call objects,$(filter-out %/dynamic_library.c %/top_curses.c,$(call program_sources,zlib)) \
		packaging/static.c packaging/static_curses.c)
	$(call say,LD)
	$(CC) $(CFLAGS) $(LDFLAGS) -static-pie -s -o $@ $^ $(UNUSED_TLS:%=-Wl,--defsym=%=abort) \
		$(filter-out -lisal,$(LIBS)) -lncursesw -ltinfo -lz -lbz2
