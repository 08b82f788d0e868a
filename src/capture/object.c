#include "capture/object.h"

#include <assert.h>
#include <linux/capability.h>
#include <stddef.h>

#include "capture/kernel.h"
#include "stack_records.h"
#include "tracepoint_records.h"

#include "capture.skel.h"
#include "no_rdonly_cast.skel.h"
#include "no_stacks.skel.h"

/* One skeleton serves every build, so what user space touches must be in the same place in each. */
#define SAME_PLACE(section, field)                                                                           \
	static_assert(offsetof(struct capture_bpf__##section, field) ==                                      \
			      offsetof(struct no_stacks_bpf__##section, field),                              \
		      #field)

SAME_PLACE(bss, described_cgroups);
SAME_PLACE(bss, host_name);
SAME_PLACE(bss, limits_met);
SAME_PLACE(bss, lost_stacks);
SAME_PLACE(bss, newly_chosen);
SAME_PLACE(bss, our_namespace_level);
SAME_PLACE(bss, probed_cgroup);
SAME_PLACE(bss, tracepoints_on);
SAME_PLACE(rodata, marker_plan);
SAME_PLACE(rodata, settings);
SAME_PLACE(rodata, syscall_enter_plan);
SAME_PLACE(rodata, syscall_exit_plan);

struct capture_bpf *object_open(const struct capture_settings *settings, bool can_cast)
{
	bool lacks_rdonly_cast = !can_cast && !kernel_grants(CAP_SYS_ADMIN);

	if (!lacks_rdonly_cast && (settings->chooses_tasks || settings->stacks))
		return capture_bpf__open();

	struct capture_bpf *object = calloc(1, sizeof(*object));
	int rc = object ? capture_bpf__create_skeleton(object) : -ENOMEM;

	if (rc == 0) {
		object->skeleton->data =
			(void *)(lacks_rdonly_cast ? no_rdonly_cast_bpf__elf_bytes
						   : no_stacks_bpf__elf_bytes)(&object->skeleton->data_sz);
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
