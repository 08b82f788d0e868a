/* The result behind the HTML page: that of `report why`, with what it takes to draw it. */
#pragma once

#include "analysis/heat_map.h"
#include "analysis/path_result.h"
#include "analysis/process_budgets.h"
#include "analysis/stack_tree.h"
#include "analysis/stacks.h"
#include "analysis/why_result.h"
#include "analysis/worst_timelines.h"

enum overview_tree {
	TREE_ON_CPU,
	TREE_OFF_CPU_NOT_IDLE,
	TREE_OFF_CPU,
	OVERVIEW_TREES
};

struct overview {
	struct why_result why;
	struct stacks_result stacks;
	struct path_result path;
	bool has_path;
	struct process_budgets budgets;
	struct heat_map heat_map;
	struct worst_timelines worst;
	const struct wait_timeline **timelines; /* For each finding that is shown. Any can be NULL. */
	struct stack_tree trees[OVERVIEW_TREES];
};

extern const struct analysis overview_analysis;
