#include "probes/usdt.h"

#include <ctype.h>

#include "base/array.h"
#include "base/text.h"
#include "probes/registers.h"

enum {
	NOTE_STAPSDT = 3,
	NAME_LIMIT = 128
};

static const char *const endings[][2] = {
	{ "start", "done" },  { "start", "end" },    { "start", "stop" }, { "start", "finish" },
	{ "begin", "end" },   { "entry", "return" }, { "entry", "exit" }, { "enter", "exit" },
	{ "enter", "leave" }, { "enter", "return" },
};

static const char *take_text(const char **next, const char *end)
{
	const char *text = *next, *last = text ? memchr(text, '\0', (size_t)(end - text)) : NULL;

	*next = last ? last + 1 : NULL;
	return last ? text : NULL;
}

/* A note has the address that .stapsdt.base had when it was written, since prelinking can move them all. */
static bool parse_note(const char *bytes, size_t size, uint64_t base, struct usdt_site *site)
{
	uint64_t addresses[3];

	if (size < sizeof(addresses))
		return false;
	memcpy(addresses, bytes, sizeof(addresses));

	const char *next = bytes + sizeof(addresses);
	uint64_t moved = base ? base - addresses[1] : 0;

	site->address = addresses[0] + moved;
	site->semaphore = addresses[2] ? addresses[2] + moved : 0;
	site->provider = take_text(&next, bytes + size);
	site->name = take_text(&next, bytes + size);
	site->arguments = take_text(&next, bytes + size);
	return site->arguments && strlen(site->name) < NAME_LIMIT;
}

static int compare_sites(const void *left, const void *right)
{
	const struct usdt_site *a = left, *b = right;
	int order = strcmp(a->provider, b->provider);

	return order ? order : strcmp(a->name, b->name);
}

bool usdt_read(const struct code_file *file, struct usdt_sites *sites)
{
	GElf_Shdr base = { 0 };
	Elf_Scn *section = elf_file_section(file->elf, ".note.stapsdt", &(GElf_Shdr){ 0 });
	Elf_Data *notes = section ? elf_file_data(section) : NULL;
	GElf_Nhdr note;
	size_t name, description;
	struct usdt_site site;

	elf_file_section(file->elf, ".stapsdt.base", &base);
	for (size_t offset = 0;
	     notes && (offset = gelf_getnote(notes, offset, &note, &name, &description));) {
		if (note.n_type != NOTE_STAPSDT ||
		    !parse_note((const char *)notes->d_buf + description, note.n_descsz, base.sh_addr, &site))
			continue;
		if (!ARRAY_RESERVE(sites->items, sites->capacity, sites->count + 1))
			return false;
		sites->items[sites->count++] = site;
	}
	if (sites->count)
		qsort(sites->items, sites->count, sizeof(site), compare_sites);
	return true;
}

struct usdt_pair usdt_pair_of(const struct usdt_sites *sites, const struct usdt_site *site)
{
	const char *separator = strrchr(site->name, '_'), *ending = separator ? separator + 1 : site->name;
	int length = (int)(ending - site->name), stem = length;
	char other[2 * NAME_LIMIT];

	while (stem && site->name[stem - 1] == '_')
		stem--;
	for (size_t i = 0; i < 2 * ARRAY_SIZE(endings); i++) {
		bool ends = i % 2;

		if (strcmp(ending, endings[i / 2][ends]) != 0)
			continue;
		snprintf(other, sizeof(other), "%.*s%s", length, site->name, endings[i / 2][!ends]);

		const struct usdt_site *partner =
			bsearch(&(struct usdt_site){ site->provider, .name = other }, sites->items,
				sites->count, sizeof(*site), compare_sites);

		if (partner)
			return (struct usdt_pair){ site->provider, (ends ? partner : site)->name,
						   (ends ? site : partner)->name, stem };
	}
	return (struct usdt_pair){ site->provider, site->name, NULL, (int)strlen(site->name) };
}

bool usdt_is_first(const struct usdt_sites *sites, const struct usdt_site *site)
{
	return site == sites->items || compare_sites(site - 1, site) != 0;
}

size_t usdt_count_arguments(const struct usdt_site *site)
{
	size_t count = 0;

	for (const char *next = site->arguments; (next = strchr(next, '@')); next++)
		count++;
	return count;
}

static const char *parse_register(const char *text, struct probe_operand *out)
{
	char name[8];
	size_t length = 0;

	for (text += *text == '%'; isalnum((unsigned char)*text) && length < sizeof(name) - 1;)
		name[length++] = *text++;
	name[length] = '\0';

	int word = register_of_name(name);

	out->word = (uint8_t)word;
	return word < 0 ? NULL : text;
}

/* Takes "$5", "%rax" and "-8(%rbp)", or arm64's "5", "x0" and "[sp, 8]". Returns what follows, or NULL. */
static const char *parse_place(const char *text, struct probe_operand *out)
{
	const char *number = text + (*text == '$' || *text == '#');
	char *end;

	out->offset = strtoll(number, &end, 0);
	out->kind = *end == '(' || *end == '[' ? OPERAND_MEMORY
		    : end > number	       ? OPERAND_CONSTANT
					       : OPERAND_REGISTER;
	if (out->kind == OPERAND_CONSTANT)
		return end;

	const char *rest = parse_register(end + (out->kind == OPERAND_MEMORY), out);

	if (!rest || out->kind == OPERAND_REGISTER)
		return rest;
	if (*end == '[' && *rest == ',') {
		out->offset = strtoll(rest + strspn(rest, ", #"), &end, 0);
		rest = end;
	}
	return *rest == ')' || *rest == ']' ? rest + 1 : NULL;
}

bool usdt_parse_argument(const struct usdt_site *site, unsigned index, struct probe_operand *out)
{
	const char *at = strchr(site->arguments, '@');

	while (at && index--)
		at = strchr(at + 1, '@');
	/* The size before it is a digit, with a minus for a signed number. A floating one ends in 'f'. */
	if (!at || at == site->arguments || !strchr("1248", at[-1]))
		return false;
	*out = (struct probe_operand){ .size = (uint8_t)(at[-1] - '0'),
				       .is_signed = at - 1 > site->arguments && at[-2] == '-' };

	const char *rest = parse_place(at + 1, out);

	return rest && (!*rest || *rest == ' ');
}
