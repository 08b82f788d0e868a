/* A page in one HTML file: a style, a script from html/, and the data that the script shows. */
#pragma once

#include "analysis/report.h"
#include "base/json.h"
#include "profile/profile.h"

/* The data of a page, while it is being written. */
struct html {
	struct json json;
	const struct report *report;
	struct string_pool names; /* The names of frames, which the data refers to by their ids. */
	unsigned halvings;	  /* How often the detail has been halved to make the page fit. */
};

/* Adds members to the object that the page's script gets. */
typedef void html_writer(struct html *html, const void *result);

/* `write` is called again, with less detail, for as long as the page is too large. */
void html_render(FILE *out, const struct report *report, const void *result, html_writer *write);

/* Returns how many there is room for, of something that a page usually has so many of. */
static inline size_t html_room(const struct html *html, size_t usual)
{
	return usual >> html->halvings;
}

/* Writes a text that can hold names, with what would hide or reorder its characters escaped. */
void html_text(struct html *html, const char *key, const char *text);

/* Writes the id under which the page's data lists a frame's name. */
void html_name(struct html *html, const char *key, const char *name);

/* Writes a time as reports give it: since the start of the trace. */
void html_time(struct html *html, const char *key, uint64_t time);

/* Takes sentences that are printed for a terminal. */
struct html_prose {
	FILE *out;
	char *text;
	size_t size;
};

/* Returns false when out of memory. */
bool html_prose_begin(struct html *html, struct html_prose *prose);

/* Writes an array of what was printed, with wrapped lines joined again. */
void html_prose_end(struct html *html, const char *key, struct html_prose *prose);

/* Writes an object that says which trace a report is of, and how much of it. */
void html_trace(struct html *html, const char *key, const struct report *report);
