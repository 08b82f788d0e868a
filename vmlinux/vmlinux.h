/*
 * The kernel types that the BPF programs read. libbpf relocates every access against the running
 * kernel's BTF, so only names matter here: not order, and not the fields left out. A name with a
 * ___suffix is another shape of the same type, from other kernel versions or architectures.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#define TASK_UNINTERRUPTIBLE 0x0002
#define TASK_REPORT 0x007f
#define TASK_DEAD 0x0080
#define TASK_WAKEKILL 0x0100
#define TASK_IDLE 0x0402
#define TASK_RTLOCK_WAIT 0x1000
#define TASK_FREEZABLE 0x2000
#define TASK_FROZEN 0x8000
#define EXIT_DEAD 0x0010
#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000
#define FMODE_WRITE 0x2
#define MAX_RT_PRIO 100
#define SOFTIRQ_OFFSET 0x100

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct rt_mutex_waiter;

struct list_head {
	struct list_head *next;
	struct list_head *prev;
};

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
	int id;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	int level;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct timerqueue_node {
	__s64 expires;
};

struct hrtimer_clock_base {
	__s64 offset;
};

struct hrtimer {
	struct timerqueue_node node;
	struct hrtimer_clock_base *base;
};

struct cfs_bandwidth {
	__s64 period;
	struct hrtimer period_timer;
};

struct task_group {
	struct cgroup_subsys_state css;
	struct cfs_bandwidth cfs_bandwidth;
};

struct rt_rq {
	unsigned int rt_nr_running;
	int rt_throttled;
};

struct rq {
	unsigned int nr_running;
	__u64 clock;
	struct rt_rq rt;
	__u64 prev_steal_time_rq;
};

struct cfs_rq {
	struct rq *rq;
	struct task_group *tg;
	__u64 throttled_clock;
	__u64 throttled_clock_self_time;
	__u64 throttled_clock_pelt_time;
	__u64 throttled_clock_task_time;
};

struct sched_entity {
	struct sched_entity *parent;
	struct cfs_rq *cfs_rq;
	unsigned char sched_delayed;
};

struct sched_rt_entity {
	struct rt_rq *rt_rq;
};

struct sched_dl_entity {
	struct hrtimer dl_timer;
};

struct thread_info {
	unsigned long flags;
	__u32 cpu;
	__u32 status;	     /* x86 */
	__u64 preempt_count; /* arm64 */
};

struct cpumask {
	unsigned long bits[16];
};

typedef struct {
	__u32 val;
} kuid_t;

typedef struct {
	int counter;
} atomic_t;

struct refcount_struct {
	atomic_t refs;
};

struct cred {
	kuid_t uid;
};

struct signal_struct {
	short oom_score_adj;
};

struct mm_struct {
	unsigned long start_stack;
	unsigned long end_code;
	unsigned long arg_start;
	unsigned long arg_end;
};

struct new_utsname {
	char nodename[65];
};

struct uts_namespace {
	struct new_utsname name;
};

struct nsproxy {
	struct uts_namespace *uts_ns;
};

struct pid_namespace {
	struct task_struct *child_reaper;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct super_block {
	unsigned long s_magic;
	struct block_device *s_bdev;
};

struct qstr {
	__u64 hash_len;
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct super_block *d_sb;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	unsigned int f_mode;
	struct inode *f_inode;
	void *private_data;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct thread_struct {
	unsigned long sp;
	unsigned long fsbase;
};

struct task_struct {
	struct thread_struct thread;
	void *stack;
	unsigned long sas_ss_sp;
	unsigned long sas_ss_size;
	struct thread_info thread_info;
	unsigned int __state;
	unsigned int flags;
	int prio;
	int normal_prio;
	unsigned int policy;
	int on_cpu;
	int on_rq;
	struct sched_entity se;
	struct sched_rt_entity rt;
	struct sched_dl_entity dl;
	struct task_group *sched_task_group;
	struct cpumask cpus_mask;
	struct mm_struct *mm;
	int exit_state;
	unsigned int in_iowait : 1;
	unsigned int frozen : 1;
	unsigned int in_memstall : 1;
	unsigned long nvcsw;
	unsigned long nivcsw;
	struct list_head thread_node;
	int *clear_child_tid;
	int pid;
	int tgid;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct files_struct *files;
	struct pid *thread_pid;
	__u64 start_time;
	const struct cred *real_cred;
	char comm[16];
	struct signal_struct *signal;
	struct rt_mutex_waiter *pi_blocked_on;
	struct css_set *cgroups;
	struct nsproxy *nsproxy;
	int softirq_disable_cnt; /* PREEMPT_RT */
};

struct task_struct___old {
	long state;	  /* Until 5.13. */
	unsigned int cpu; /* Until 5.15. */
};

struct thread_struct___arm64 {
	struct {
		unsigned long tp_value;
	} uw;
	struct {
		unsigned long sp;
	} cpu_context;
};

struct task_struct___arm64 {
	struct thread_struct___arm64 thread;
};

struct pt_regs___x86 {
	unsigned long orig_ax, di, si, dx, r10, r8, r9, bx, cx, bp, sp;
};

struct pt_regs___arm64 {
	__u64 regs[31];
	__u64 sp;
	__u64 orig_x0;
	__s32 syscallno;
};

struct linux_binprm {
	const char *filename;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
