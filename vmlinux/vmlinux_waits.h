/* The kernel's types for the things that threads wait on. vmlinux.h says how such declarations work. */
#pragma once

#include "vmlinux.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct inode {
	unsigned short i_mode;
	struct super_block *i_sb;
	unsigned long i_ino;
	__u32 i_rdev;
};

struct vm_area_struct {
	unsigned long vm_start;
	unsigned long vm_end;
	struct mm_struct *vm_mm;
	struct file *vm_file;
};

struct vm_fault {
	struct vm_area_struct *vma;
	unsigned long address;
	struct {
		__u64 pte;
	} orig_pte;
};

struct page {
	struct address_space *mapping;
	unsigned long index;
};

struct page___new {
	unsigned long __folio_index;
};

struct gendisk {
	char disk_name[32];
};

struct block_device {
	struct gendisk *bd_disk;
};

struct request_queue {
	struct gendisk *disk;
};

struct bio {
	struct bio *bi_next;
	unsigned int bi_opf;
	struct bio_vec *bi_io_vec;
};

struct request {
	struct request_queue *q;
	unsigned int __data_len;
	struct bio *bio;
	struct bio *biotail;
};

struct request___old {
	struct gendisk *rq_disk; /* Until 5.16. */
};

struct eventpoll {
	struct list_head rdllist;
};

struct epitem {
	struct list_head rdllink;
	struct {
		struct file *file;
	} ffd;
	struct eventpoll *ep;
	struct {
		unsigned int events;
	} event;
};

struct poll_table_entry {
	struct file *filp;
	unsigned int key;
	struct {
		void *private;
		struct list_head entry;
	} wait;
	void *wait_address;
};

struct poll_table_page {
	struct poll_table_page *next;
	struct poll_table_entry *entry;
	struct poll_table_entry entries[1];
};

struct poll_wqueues {
	struct poll_table_page *table;
	struct task_struct *polling_task;
	int triggered;
	int inline_index;
	struct poll_table_entry inline_entries[1];
};

struct spinlock___rt {
	struct {
		struct task_struct *owner;
	} lock;
};

struct in6_addr {
	__u32 words[4];
};

struct sock_common {
	__u32 skc_daddr;
	__u32 skc_rcv_saddr;
	__u16 skc_dport;
	unsigned short skc_family;
	unsigned char skc_state;
	struct {
		struct net *net;
	} skc_net;
	struct in6_addr skc_v6_daddr;
	struct in6_addr skc_v6_rcv_saddr;
};

struct sock {
	struct sock_common __sk_common;
	__u8 sk_userlocks : 4;
	__u16 sk_type;
	__u16 sk_protocol;
	__u32 sk_max_ack_backlog;
};

struct socket {
	struct sock *sk;
};

struct inet_sock {
	__u16 inet_sport;
};

struct tcp_sock {
	__u32 segs_in;
	__u32 rcv_nxt;
	__u32 snd_nxt;
	__u32 snd_una;
	__u64 bytes_sent;
	__u64 bytes_acked;
	__u64 bytes_retrans;
};

struct sockaddr_un {
	char sun_path[108];
};

struct unix_address {
	struct refcount_struct refcnt;
	int len;
	struct sockaddr_un name[1];
};

struct unix_sock {
	struct unix_address *addr;
	struct unix_sock *peer;
};

struct net {
	struct {
		void *net_statistics;
	} mib;
};

struct napi_struct {
	struct list_head poll_list;
	unsigned long state;
};

struct softnet_data {
	struct list_head poll_list;
	unsigned int processed;
	unsigned int received_rps;
	bool in_net_rx_action;
	void *output_queue;
	struct napi_struct backlog;
};

struct netdev_rx_queue {
	void *rps_map;
};

struct net_device {
	struct netdev_rx_queue *_rx;
	struct {
		struct net *net;
	} nd_net;
};

struct sk_buff {
	struct net_device *dev;
};

struct bpf_array {
	void *pptrs[1];
};

#pragma clang attribute pop
