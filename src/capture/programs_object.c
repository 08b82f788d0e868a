#include "capture/programs_object.h"

#include <assert.h>
#include <linux/capability.h>

#include "capture/kernel.h"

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

struct capture_bpf *object_open(const struct capture_settings *settings, bool can_cast)
{
	bool lacks_rdonly_cast = !can_cast && !kernel_grants(CAP_SYS_ADMIN);

	if (!lacks_rdonly_cast && (settings->has_task_filter || settings->stacks))
		return capture_bpf__open();

	struct capture_bpf *object = calloc(1, sizeof(*object));
	int rc = object ? capture_bpf__create_skeleton(object) : -ENOMEM;

	if (rc == 0) {
		size_t *size = &object->skeleton->data_sz;

		object->skeleton->data = (void *)(lacks_rdonly_cast ? no_rdonly_cast_bpf__elf_bytes(size)
								    : no_stacks_bpf__elf_bytes(size));
		rc = bpf_object__open_skeleton(object->skeleton, NULL);
	}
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
