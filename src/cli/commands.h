/* Each command gets the arguments from its own name on, and returns the exit status. */
#pragma once

int record_main(int argc, char **argv);
