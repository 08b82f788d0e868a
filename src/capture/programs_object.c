#include "capture/programs_object.h"

#include <assert.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/file.h"
#include "capture/kernel.h"
#include "capture/relocation_btf.h"

#include "capture.skel.h"
#include "no_rdonly_cast.skel.h"
#include "no_stacks.skel.h"

/* One skeleton serves every build, so the data of each must be the two shared structs and nothing else. */
#define HAS_ONLY_SHARED_DATA(build)                                                                          \
	(sizeof(struct build##__bss) == sizeof(struct capture_shared) &&                                     \
	 sizeof(struct build##__rodata) == sizeof(struct capture_settings))

static_assert(HAS_ONLY_SHARED_DATA(capture_bpf) && HAS_ONLY_SHARED_DATA(no_stacks_bpf) &&
		      HAS_ONLY_SHARED_DATA(no_rdonly_cast_bpf),
	      "put new BPF variables in the structs of records.h");

/*
 * libbpf takes other types than the kernel's only from a path. Returns an empty file in memory that has one,
 * or -1 if there can be none, which only makes the start slower.
 */
static int create_types_file(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || limit.rlim_cur != RLIM_INFINITY)
		return -1;

	int fd = memfd_create("btf", MFD_CLOEXEC);

	if (fd >= 0 && faccessat(AT_FDCWD, file_path_of(fd).text, R_OK, AT_EACCESS) == 0)
		return fd;
	close_scoped(&fd);
	return -1;
}

static int write_types(int fd, const struct btf *kernel, const struct capture_bpf *object)
{
	SCOPED(btf__free) struct btf *types = relocation_btf_new(kernel, bpf_object__btf(object->obj));
	uint32_t size = 0;
	const void *bytes = types ? btf__raw_data(types, &size) : NULL;

	return bytes && write(fd, bytes, size) == (ssize_t)size ? 0 : -ENOMEM;
}

static const void *choose_build(const struct capture_settings *settings, bool can_cast, size_t *size)
{
	if (!can_cast && !kernel_grants(CAP_SYS_ADMIN))
		return no_rdonly_cast_bpf__elf_bytes(size);
	if (settings->has_task_filter || settings->stacks)
		return capture_bpf__elf_bytes(size);
	return no_stacks_bpf__elf_bytes(size);
}

struct capture_bpf *object_open(const struct capture_settings *settings, bool can_cast,
				const struct btf *kernel, int *types_fd)
{
	struct capture_bpf *object = calloc(1, sizeof(*object));
	int rc = object ? capture_bpf__create_skeleton(object) : -ENOMEM;

	*types_fd = create_types_file();

	struct fd_path path = file_path_of(*types_fd);

	if (rc == 0) {
		LIBBPF_OPTS(bpf_object_open_opts, options,
			    .btf_custom_path = *types_fd >= 0 ? path.text : NULL);

		object->skeleton->data = (void *)choose_build(settings, can_cast, &object->skeleton->data_sz);
		rc = bpf_object__open_skeleton(object->skeleton, &options);
	}
	if (rc == 0 && *types_fd >= 0)
		rc = write_types(*types_fd, kernel, object);
	if (rc == 0)
		return object;
	capture_bpf__destroy(object);
	errno = -rc;
	return NULL;
}

void object_link_call(struct capture_bpf *object, int32_t number, int32_t function)
{
	for (struct bpf_program *program = NULL;
	     (program = bpf_object__next_program(object->obj, program));) {
		struct bpf_insn *code = (struct bpf_insn *)bpf_program__insns(program);

		for (size_t i = 0; i < bpf_program__insn_cnt(program); i++)
			if (code[i].code == (BPF_ALU64 | BPF_MOV | BPF_K) && code[i].imm == number)
				code[i] = (struct bpf_insn){ .code = BPF_JMP | BPF_CALL,
							     .src_reg = BPF_PSEUDO_KFUNC_CALL,
							     .imm = function };
	}
}
